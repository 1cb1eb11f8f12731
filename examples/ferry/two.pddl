(define (problem two-cars) (:domain ferry)
  (:objects red blue - car  north south - port)
  (:init (moored north) (deck-clear) (parked red north) (parked blue south))
  (:goal (and (parked red south) (parked blue north))))
