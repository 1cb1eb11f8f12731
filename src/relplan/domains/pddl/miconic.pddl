; A lift with room for everyone takes passengers to their floors. A ride of any length is one step.
; The names are those of the 2000 planning competition, so its typed problem files can be read.

(define (domain miconic)
  (:requirements :strips :typing)
  (:types passenger floor)

  (:predicates
    (origin ?rider - passenger ?level - floor)
    (destin ?rider - passenger ?level - floor)
    (above ?lower - floor ?higher - floor)   ; for every such pair, not only neighbours
    (boarded ?rider - passenger)
    (served ?rider - passenger)
    (lift-at ?level - floor))

  (:action board
    :parameters (?here - floor ?rider - passenger)
    :precondition (and (origin ?rider ?here) (lift-at ?here))
    :effect (boarded ?rider))

  (:action depart
    :parameters (?here - floor ?rider - passenger)
    :precondition (and (boarded ?rider) (destin ?rider ?here) (lift-at ?here))
    :effect (and (not (boarded ?rider)) (served ?rider)))

  (:action up
    :parameters (?here - floor ?there - floor)
    :precondition (and (above ?here ?there) (lift-at ?here))
    :effect (and (not (lift-at ?here)) (lift-at ?there)))

  (:action down
    :parameters (?here - floor ?there - floor)
    :precondition (and (above ?there ?here) (lift-at ?here))
    :effect (and (not (lift-at ?here)) (lift-at ?there))))
