(define (problem forty-cars) (:domain ferry)
  (:objects
    car1 car2 car3 car4 car5 car6 car7 car8 car9 car10
    car11 car12 car13 car14 car15 car16 car17 car18 car19 car20
    car21 car22 car23 car24 car25 car26 car27 car28 car29 car30
    car31 car32 car33 car34 car35 car36 car37 car38 car39 car40 - car
    port1 port2 port3 port4 port5 port6 port7 port8 port9 port10
    port11 port12 port13 port14 port15 port16 port17 port18 port19 port20
    port21 port22 port23 port24 port25 port26 port27 port28 port29 port30 - port)
  (:init (moored port1) (deck-clear)
    (parked car1 port8) (parked car2 port4) (parked car3 port13) (parked car4 port5)
    (parked car5 port3) (parked car6 port13) (parked car7 port30) (parked car8 port26)
    (parked car9 port2) (parked car10 port17) (parked car11 port12) (parked car12 port25)
    (parked car13 port27) (parked car14 port9) (parked car15 port30) (parked car16 port27)
    (parked car17 port26) (parked car18 port26) (parked car19 port7) (parked car20 port10)
    (parked car21 port28) (parked car22 port28) (parked car23 port12) (parked car24 port28)
    (parked car25 port11) (parked car26 port13) (parked car27 port8) (parked car28 port8)
    (parked car29 port9) (parked car30 port30) (parked car31 port28) (parked car32 port27)
    (parked car33 port1) (parked car34 port10) (parked car35 port23) (parked car36 port10)
    (parked car37 port25) (parked car38 port7) (parked car39 port14) (parked car40 port10))
  (:goal (and
    (parked car1 port10) (parked car2 port24) (parked car3 port16) (parked car4 port3)
    (parked car5 port1) (parked car6 port18) (parked car7 port10) (parked car8 port25)
    (parked car9 port8) (parked car10 port18) (parked car11 port9) (parked car12 port6)
    (parked car13 port4) (parked car14 port7) (parked car15 port1) (parked car16 port21)
    (parked car17 port9) (parked car18 port9) (parked car19 port6) (parked car20 port21)
    (parked car21 port24) (parked car22 port29) (parked car23 port3) (parked car24 port20)
    (parked car25 port22) (parked car26 port17) (parked car27 port6) (parked car28 port16)
    (parked car29 port3) (parked car30 port27) (parked car31 port18) (parked car32 port10)
    (parked car33 port30) (parked car34 port19) (parked car35 port29) (parked car36 port28)
    (parked car37 port17) (parked car38 port14) (parked car39 port20) (parked car40 port14))))
