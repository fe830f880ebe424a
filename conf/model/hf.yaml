# Any causal or encoder-decoder model: model=hf model.name=ID_OR_FOLDER
_target_: harness.models.local.model.LocalModel
name: ???
revision: null  # null: the copy already downloaded, else the Hub's main branch
adapter: null  # a LoRA adapter's folder or id; one that would change nothing is refused
edits: null  # a file of edits that recipe=rome or recipe=memit saved
trust_remote_code: false

device: auto  # cuda, mps or cpu, whichever is there
device_map: null  # auto spreads a large model over all GPUs and the CPU
dtype: auto  # half precision on a CUDA GPU, float32 elsewhere; training also takes bfloat16 on a CPU that has it
bits: null  # 8 or 4 quantises the weights; needs the quantize extra, except for 8 on an x86 CPU
batch_size: null  # the most prompts at once; null: chosen by the device and the tokens; halved after running out of memory
share_prefixes: true  # compute what prompts have in common once, where the architecture allows

chat_template: null  # null: the model's own; none: plain text; or a bundled name, or a .jinja file
fallback_template: null  # for a model that has no template of its own; null: plain text
chat_date: "2026-01-01"  # for a template that prints today's date, which would change the prompt from day to day
chat_options: {}  # further variables for the template
window: null  # null: what the model states
overflow: error  # cut drops the start of a prompt that is too long, and flags the row

max_tokens: 256  # a reply that reaches it is cut off, and not correct
temperature: 0.0  # the checkpoint's own sampling defaults are ignored
top_p: 1.0
repetition_penalty: 1.0  # covers a causal model's prompt too; the next two cover only its reply
presence_penalty: 0.0
frequency_penalty: 0.0
stop: []  # strings that end the answer; they do not apply inside thoughts
