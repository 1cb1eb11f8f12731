; One hand rearranges towers of blocks on a table that has room for all of them.
; The names are those of the 2000 planning competition, so its untyped problem files can be read.

(define (domain blocks)
  (:requirements :strips)

  (:predicates
    (on ?upper ?lower)
    (ontable ?block)
    (clear ?block)         ; it is the top of a tower
    (handempty)
    (holding ?block))

  (:action pick-up
    :parameters (?block)
    :precondition (and (handempty) (ontable ?block) (clear ?block))
    :effect (and (not (handempty)) (not (ontable ?block)) (not (clear ?block))
                 (holding ?block)))

  (:action put-down
    :parameters (?block)
    :precondition (holding ?block)
    :effect (and (not (holding ?block))
                 (handempty) (ontable ?block) (clear ?block)))

  (:action stack
    :parameters (?upper ?lower)
    :precondition (and (holding ?upper) (clear ?lower))
    :effect (and (not (holding ?upper)) (not (clear ?lower))
                 (handempty) (on ?upper ?lower) (clear ?upper)))

  (:action unstack
    :parameters (?upper ?lower)
    :precondition (and (handempty) (on ?upper ?lower) (clear ?upper))
    :effect (and (not (handempty)) (not (on ?upper ?lower)) (not (clear ?upper))
                 (holding ?upper) (clear ?lower))))
