; A robot with two hands carries balls between rooms.
; The names are those of the 1998 planning competition, so its problem files can be read.

(define (domain gripper-strips)
  (:requirements :strips)

  (:predicates
    (room ?place)
    (ball ?thing)
    (gripper ?hand)
    (at-robby ?place)      ; where the robot is
    (at ?thing ?place)     ; where a ball lies
    (free ?hand)
    (carry ?thing ?hand))

  (:action move
    :parameters (?here ?there)
    :precondition (and (at-robby ?here) (room ?here) (room ?there))
    :effect (and (not (at-robby ?here)) (at-robby ?there)))

  (:action pick
    :parameters (?thing ?here ?hand)
    :precondition (and (at-robby ?here) (at ?thing ?here) (free ?hand)
                       (ball ?thing) (room ?here) (gripper ?hand))
    :effect (and (not (at ?thing ?here)) (not (free ?hand)) (carry ?thing ?hand)))

  (:action drop
    :parameters (?thing ?here ?hand)
    :precondition (and (at-robby ?here) (carry ?thing ?hand)
                       (ball ?thing) (room ?here) (gripper ?hand))
    :effect (and (not (carry ?thing ?hand)) (free ?hand) (at ?thing ?here))))
