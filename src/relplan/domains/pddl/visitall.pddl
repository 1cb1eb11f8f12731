; A robot walks a grid until it has been to every place that the goal names.
; The names are those of the 2011 planning competition, so its problem files can be read.

(define (domain grid-visit-all)
  (:requirements :strips :typing)
  (:types place)

  (:predicates
    (connected ?here - place ?there - place)
    (at-robot ?here - place)
    (visited ?here - place))

  (:action move
    :parameters (?here - place ?there - place)
    :precondition (and (connected ?here ?there) (at-robot ?here))
    :effect (and (not (at-robot ?here)) (at-robot ?there) (visited ?there))))
