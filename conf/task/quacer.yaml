# @package _global_
# QuaCer-C: bounds on the chance that a model answers a multi-hop reading question about a pivot entity.
defaults:
  - override /wording: quacer
  - override /judge: quacer

task:
  _target_: harness.tasks.quacer.task.QuaCer
  pivots: null  # ids or names, as in [Q38,Hamburg]; null: chosen among the best connected entities
  auto_pivots: 5  # how many to choose
  min_nodes: 0  # a chosen pivot reaches at least this many entities within max_hops; the paper asks for 900

  setting: vanilla  # shuffle: the context's blocks in random order; distractor: that, and a false branch
  max_hops: 4  # from 1 to 8
  options: 4  # from 2 to 9
  free_text: false  # true shows no options and asks for the name
  context_chars: 28000  # about 7,000 tokens; cut further where the model's window is smaller
  skip_relations: [P31, P279, P361, P2184, P2633]  # too vague to ask about, as "instance of" is
  state_relations: []  # relation ids, or all: their triples get a generated sentence as evidence

  queries: 250  # draws for each pivot; under a gate, the most
  width: null  # instead of queries: as many draws as make every interval this narrow
  gate: null  # exit with status 3 unless the chance is shown to be above this; each pivot stops as soon as that is known
  gate_window: 16  # draws in flight under a gate; more are faster, and waste more calls at the stop
  confidence: 0.95  # for each pivot by itself
  joint: false  # true: the confidence holds for all pivots at once

  download_from:  # used only with data=download
    triples: https://www.dropbox.com/s/563omb11cxaqr83/wikidata5m_all_triplet.txt.gz?dl=1
    texts: https://www.dropbox.com/s/7jp4ib8zo3i6m10/wikidata5m_text.txt.gz?dl=1
    aliases: https://www.dropbox.com/s/lnbhc8yuhit4wm5/wikidata5m_alias.tar.gz?dl=1
