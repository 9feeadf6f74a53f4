//! A provider's token counts in AG-UI's accounting, where details are parts of their totals.

use agui_core::outcome::TokenUsage;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Usage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_cache_hit_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Usage {
    pub fn into_tokens(self, model: Option<String>) -> TokenUsage {
        let prompt = self.prompt_tokens_details.unwrap_or_default();
        // xAI counts reasoning in the total and not in the completion.
        let rest = self
            .total_tokens
            .zip(self.prompt_tokens)
            .and_then(|(total, input)| total.checked_sub(input));
        let mut usage = TokenUsage::new();
        usage.model = model;
        usage.input_tokens = self.prompt_tokens;
        usage.output_tokens = self.completion_tokens.max(rest);
        usage.total_tokens = usage
            .input_tokens
            .zip(usage.output_tokens)
            .map(|(input, output)| input.saturating_add(output))
            .or(self.total_tokens);
        usage.reasoning_tokens =
            self.completion_tokens_details.unwrap_or_default().reasoning_tokens;
        usage.cached_input_tokens = prompt.cached_tokens.or(self.prompt_cache_hit_tokens);
        usage.cache_write_input_tokens = prompt.cache_write_tokens;
        usage
    }
}
