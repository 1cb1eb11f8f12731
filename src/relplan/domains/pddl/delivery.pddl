; A truck with room for one package brings packages to their cells on a grid.
; The names follow Francès, Bonet and Geffner (AAAI 2021).

(define (domain delivery)
  (:requirements :strips :typing)
  (:types package truck - locatable
          locatable cell)

  (:predicates
    (adjacent ?here - cell ?there - cell)
    (at ?thing - locatable ?here - cell)
    (carrying ?van - truck ?load - package)
    (empty ?van - truck))

  (:action pick-package
    :parameters (?van - truck ?load - package ?here - cell)
    :precondition (and (empty ?van) (at ?van ?here) (at ?load ?here))
    :effect (and (not (empty ?van)) (not (at ?load ?here)) (carrying ?van ?load)))

  (:action drop-package
    :parameters (?van - truck ?load - package ?here - cell)
    :precondition (and (carrying ?van ?load) (at ?van ?here))
    :effect (and (not (carrying ?van ?load)) (empty ?van) (at ?load ?here)))

  (:action move
    :parameters (?van - truck ?here - cell ?there - cell)
    :precondition (and (adjacent ?here ?there) (at ?van ?here))
    :effect (and (not (at ?van ?here)) (at ?van ?there))))
