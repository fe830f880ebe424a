_target_: primer.Primer
heading: These words have a special meaning here.
