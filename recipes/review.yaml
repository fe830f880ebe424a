# @package _global_
# python -m harness recipe=review data=sample
# Serves a site on which people answer a benchmark's items, until Ctrl-C. data= is a benchmark's or a build's folder.
recipe:
  name: review
  _target_: harness.review.recipes.review
  axes: [model]
  dry_run: true  # dry_run=true estimates the translations
  host: 127.0.0.1  # on any other address, such as 0.0.0.0, reviewers need an access token
  port: 8765  # 0 takes the last one if it is free, and else any
  overlap: 0.0  # the share of a reviewer's questions that another has too, so that agreement can be measured
  url: null  # the address that reviewers type, if a proxy stands in front; then they need the token too
  language: null  # such as German: model= translates the items, and the translations show under the originals; a small model often translates the instruction instead
  prompts:
    plain: |
      Translate into {{ language }}. Reply with the translation and nothing else.

      {{ text }}
    with_term: |
      Here "{{ term }}" means: {{ meaning }}
      Translate the sentence below into {{ language }} as it stands, even if it makes no sense, and leave "{{ term }}" untranslated. Reply with the translation and nothing else.

      {{ text }}
    blank: |
      Translate into {{ language }}. The _ is a blank: keep it, and do not fill it in. Reply with the translation and nothing else.

      {{ text }}
