# Your application as a Python function, plain or async: model=function model.call=package.module:name
_target_: harness.models.function.FunctionModel
call: ???  # it gets the prompt as one text, and returns the reply
messages: false  # true gives it the whole chat instead, as a list of role and content
concurrency: 1  # calls at once; raise it if the function can be called from several threads
timeout: 120  # seconds for one call, after which the run stops
