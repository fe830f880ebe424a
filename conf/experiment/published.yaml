# @package _global_
# python -m harness experiment=published recipe=rag task=newterm model=llama3
# The papers' settings: each of build, lora, rome, memit and rag that the recipe uses starts from its published preset.
{}
