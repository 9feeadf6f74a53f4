//! A provider's token counts in AG-UI's accounting, where details are parts of their totals.

use agui_core::JsonView;
use agui_core::outcome::TokenUsage;

pub(super) fn read(counts: JsonView<'_>, model: JsonView<'_>) -> TokenUsage {
    let input = counts.get("prompt_tokens").as_u64();
    let total = counts.get("total_tokens").as_u64();
    // xAI counts reasoning in the total and not in the completion.
    let rest = total.zip(input).and_then(|(total, input)| total.checked_sub(input));
    let output = counts.get("completion_tokens").as_u64().max(rest);
    let of_input = counts.get("prompt_tokens_details");

    let mut usage = TokenUsage::new();
    usage.model = model.as_str().map(String::from);
    usage.input_tokens = input;
    usage.output_tokens = output;
    usage.total_tokens =
        input.zip(output).map(|(input, output)| input.saturating_add(output)).or(total);
    usage.reasoning_tokens =
        counts.get("completion_tokens_details").get("reasoning_tokens").as_u64();
    // The second is DeepSeek's.
    usage.cached_input_tokens =
        of_input.get("cached_tokens").or(counts.get("prompt_cache_hit_tokens")).as_u64();
    usage.cache_write_input_tokens = of_input.get("cache_write_tokens").as_u64();
    usage
}
