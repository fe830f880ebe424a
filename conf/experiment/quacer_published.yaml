# @package _global_
# python -m harness experiment=quacer_published data=download model=llama3
# The 50 pivots of the QuaCer-C paper, 250 draws each. Add `-m task.setting=vanilla,shuffle,distractor` for all three settings.
defaults:
  - override /task: quacer

task:
  state_relations: [P20, P19]  # places of death and birth get a generated sentence, as in the paper
  pivots: [
    Q38, Q1055, Q838292, Q34433, Q254, Q31, Q270, Q200482, Q36740, Q1911276,
    Q3740786, Q1124384, Q931739, Q2090699, Q505788, Q1217787, Q115448, Q2502106, Q1793865, Q229808,
    Q974437, Q219776, Q271830, Q279164, Q76508, Q245392, Q2546120, Q312408, Q6110803, Q211196,
    Q18407657, Q18602670, Q21979809, Q23010088, Q1338555, Q5516100, Q1765358, Q105624, Q166262, Q33,
    Q36, Q16, Q96, Q36687, Q282995, Q858401, Q850087, Q864534, Q291244, Q159,
  ]
