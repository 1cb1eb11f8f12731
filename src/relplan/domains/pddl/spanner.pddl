; A man walks a one-way path to a gate with loose nuts. Each spanner tightens one nut and breaks,
; so passing too many spanners by is a dead end.
; The names are those of the 2011 learning competition, so its problem files can be read.

(define (domain spanner)
  (:requirements :strips :typing)
  (:types man nut spanner - locatable
          locatable location)

  (:predicates
    (link ?here - location ?there - location)
    (at ?thing - locatable ?here - location)
    (carrying ?worker - man ?tool - spanner)
    (useable ?tool - spanner)
    (loose ?fixing - nut)
    (tightened ?fixing - nut))

  (:action walk
    :parameters (?here - location ?there - location ?worker - man)
    :precondition (and (link ?here ?there) (at ?worker ?here))
    :effect (and (not (at ?worker ?here)) (at ?worker ?there)))

  (:action pickup_spanner
    :parameters (?here - location ?tool - spanner ?worker - man)
    :precondition (and (at ?tool ?here) (at ?worker ?here))
    :effect (and (not (at ?tool ?here)) (carrying ?worker ?tool)))

  (:action tighten_nut
    :parameters (?here - location ?tool - spanner ?worker - man ?fixing - nut)
    :precondition (and (loose ?fixing) (at ?fixing ?here) (at ?worker ?here)
                       (carrying ?worker ?tool) (useable ?tool))
    :effect (and (not (useable ?tool)) (not (loose ?fixing)) (tightened ?fixing))))
