_target_: mentions.Mentions
most_words: 30
