# The settings that model=openai and model=anthropic share.
name: ???
base_url: null  # null: OPENAI_BASE_URL or ANTHROPIC_BASE_URL, else the provider itself

# What is sent. A null is left out.
max_tokens: 256  # hidden reasoning counts too; a reply that reaches it is cut off, and not correct
temperature: 0.0
top_p: null
stop: []  # applied to the answer here, after any thinking
send_stop: false  # true has the server stop too: fewer tokens, but it also stops mid-thought
extra: {}  # further fields of the request, as in +model.extra.seed=1
window: null  # the context length, for tasks that fit their prompts to it

# A provider may put another model behind a name.
one_version: true  # stop if the replies of one score name different versions
verify: false  # true asks 20 stored prompts again, and stops if the replies have changed; or give a number

key_file: null  # a file with one key to a line
headers_env: {}  # for a gateway: +model.headers_env.X-Team-Token=TEAM_TOKEN sends that variable's value
credential_headers: null  # those of them that only say who calls, as [X-Team-Token]; any other's value tells stored replies apart
concurrency: 16  # requests in flight, over all keys
requests_per_minute: null  # per key, for a server that sends no rate-limit headers
tokens_per_minute: null
timeout: 120  # seconds for one attempt
retries: 6  # for each request, after waits that double
patience: 5  # seconds of nothing but failures, after which the run stops
max_wait: 120  # a key that is rate-limited for longer is retired

batch: false  # true uses the provider's batch API
poll_seconds: 30  # between looks at a batch
prices:  # per million tokens, from your provider's price list
  input: null
  output: null
  cache_read_factor: 1.0
  cache_write_factor: 1.0
  batch_factor: 1.0
