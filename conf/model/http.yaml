# Your application behind any JSON endpoint: model=http model.url=URL model.prompt_at=query model.reply_at=data.answer
_target_: harness.models.hosted.application.HttpModel
name: application
url: ???  # it gets a POST for each question
prompt_at: null  # the request's field for the prompt as one text; dots lead into nested fields
messages_at: null  # the request's field for the whole chat, as a list of role and content
reply_at: ???  # the response's field that holds the reply, as in data.answer or choices.0.text
body: {}  # further fields of the request, as in +model.body.locale=en

key_env: null  # the variable with a key to send as a bearer token
key_file: null  # or a file with one key to a line
headers_env: {}  # +model.headers_env.X-Team-Token=TEAM_TOKEN sends that variable's value
credential_headers: null  # those of them that only say who calls, as [X-Team-Token]
concurrency: 4  # requests in flight
requests_per_minute: null
timeout: 120  # seconds for one attempt
retries: 6  # for each request, after waits that double
patience: 5  # seconds of nothing but failures, after which the run stops
