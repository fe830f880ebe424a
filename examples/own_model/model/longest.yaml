_target_: longest_option.LongestOption
fallback: A
