; A ferry with room for one car brings each car to its own port.

(define (domain ferry)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types car port)

  (:predicates
    (moored ?here - port)
    (parked ?car - car ?here - port)
    (aboard ?car - car)
    (deck-clear))

  (:action sail
    :parameters (?here - port ?there - port)
    :precondition (and (moored ?here) (not (= ?here ?there)))
    :effect (and (not (moored ?here)) (moored ?there)))

  (:action embark
    :parameters (?car - car ?here - port)
    :precondition (and (moored ?here) (parked ?car ?here) (deck-clear))
    :effect (and (not (parked ?car ?here)) (not (deck-clear)) (aboard ?car)))

  (:action land
    :parameters (?car - car ?here - port)
    :precondition (and (moored ?here) (aboard ?car))
    :effect (and (not (aboard ?car)) (deck-clear) (parked ?car ?here))))
