# python -m harness --config-dir examples/own_model task=coma data=sample model=longest
_target_: longest_option.LongestOption
fallback: A
