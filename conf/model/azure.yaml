# Azure OpenAI: model=azure model.name=DEPLOYMENT model.base_url=https://RESOURCE.openai.azure.com/openai/v1
# For the dated API, end base_url in /openai/deployments/DEPLOYMENT and set model.api_version.
# The key is in AZURE_OPENAI_API_KEY.
defaults:
  - openai
  - _self_

base_url: ???
max_tokens_name: max_completion_tokens
batch_style: azure  # its own endpoint, and files that expire after 30 days
