(define (problem three-cars) (:domain ferry)
  (:objects red blue green - car  north south east - port)
  (:init (moored east) (deck-clear) (parked red north) (parked blue north) (parked green south))
  (:goal (and (parked red east) (parked blue south) (parked green east))))
