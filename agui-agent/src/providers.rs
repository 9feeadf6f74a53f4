//! Where each provider is, and where its key goes.

use agui_adapters::{Anthropic, ChatCompletions, Gemini, OpenAiResponses};

use crate::SetupError;
use crate::model::Model;

/// Providers. Each takes the model's name, and a key unless the server is your own.
impl Model {
    /// Anthropic's Messages API.
    pub fn anthropic(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::new(Anthropic::new(), "https://api.anthropic.com/v1", "/messages", name)
            .header("anthropic-version", "2023-06-01")
            .header("x-api-key", key.as_ref())
    }

    /// OpenAI's Responses API.
    pub fn openai(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::new(OpenAiResponses::new(), OPENAI_URL, "/responses", name).bearer(key)
    }

    /// Google's Gemini API.
    pub fn gemini(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        let name = name.into();
        let path =
            format!("/models/{}:streamGenerateContent?alt=sse", name.trim_start_matches("models/"));
        Self::new(Gemini::new(), GEMINI_URL, path, name).header("x-goog-api-key", key.as_ref())
    }

    /// Any server of Chat Completions, with the quirks of `preset`. An empty key sends none.
    pub fn chat(
        preset: ChatCompletions,
        base_url: impl Into<String>,
        name: impl Into<String>,
        key: impl AsRef<str>,
    ) -> Self {
        Self::new(preset, base_url, "/chat/completions", name).bearer(key)
    }

    /// A deployment of Azure OpenAI, at a URL such as `https://RESOURCE.openai.azure.com/openai/v1`.
    pub fn azure(
        base_url: impl Into<String>,
        deployment: impl Into<String>,
        key: impl AsRef<str>,
    ) -> Self {
        Self::chat(ChatCompletions::AZURE, base_url, deployment, "").header("api-key", key.as_ref())
    }

    /// DeepSeek.
    pub fn deepseek(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::chat(ChatCompletions::DEEPSEEK, "https://api.deepseek.com", name, key)
    }

    /// Groq.
    pub fn groq(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::chat(ChatCompletions::GROQ, "https://api.groq.com/openai/v1", name, key)
    }

    /// Mistral.
    pub fn mistral(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::chat(ChatCompletions::MISTRAL, "https://api.mistral.ai/v1", name, key)
    }

    /// OpenRouter.
    pub fn openrouter(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::chat(ChatCompletions::OPENROUTER, "https://openrouter.ai/api/v1", name, key)
    }

    /// Qwen, on Alibaba Cloud's international endpoint.
    pub fn qwen(name: impl Into<String>, key: impl AsRef<str>) -> Self {
        let url = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1";
        Self::chat(ChatCompletions::QWEN, url, name, key)
    }

    /// Ollama, on its default port of this machine.
    pub fn ollama(name: impl Into<String>) -> Self {
        Self::chat(ChatCompletions::OLLAMA, "http://127.0.0.1:11434/v1", name, "")
    }

    /// vLLM, on its default port of this machine.
    pub fn vllm(name: impl Into<String>) -> Self {
        Self::chat(ChatCompletions::VLLM, "http://127.0.0.1:8000/v1", name, "")
    }

    /// The server of llama.cpp, on its default port of this machine.
    pub fn llama_cpp(name: impl Into<String>) -> Self {
        Self::chat(ChatCompletions::LLAMA_CPP, "http://127.0.0.1:8080/v1", name, "")
    }

    /// A provider that is chosen at run time, by the name of its function above. `chat` is Chat
    /// Completions with the preset that the model's name suggests, at OpenAI unless you give a URL.
    ///
    /// ```
    /// let model = agui_agent::Model::of("mistral", "some-model", "key", None)?;
    /// # Ok::<(), agui_agent::SetupError>(())
    /// ```
    pub fn of(
        provider: &str,
        name: &str,
        key: &str,
        base_url: Option<&str>,
    ) -> Result<Self, SetupError> {
        let model = match provider {
            "anthropic" => Self::anthropic(name, key),
            "openai" => Self::openai(name, key),
            "gemini" => Self::gemini(name, key),
            "chat" => Self::chat(ChatCompletions::for_model(name), OPENAI_URL, name, key),
            "azure" => {
                Self::azure(base_url.ok_or(SetupError("azure needs a base URL".into()))?, name, key)
            }
            "deepseek" => Self::deepseek(name, key),
            "groq" => Self::groq(name, key),
            "mistral" => Self::mistral(name, key),
            "openrouter" => Self::openrouter(name, key),
            "qwen" => Self::qwen(name, key),
            "ollama" => Self::ollama(name).bearer(key),
            "vllm" => Self::vllm(name).bearer(key),
            "llama_cpp" => Self::llama_cpp(name).bearer(key),
            _ => {
                return Err(SetupError(format!(
                    "{provider:?} is none of anthropic, openai, gemini, chat, azure, deepseek, groq, \
                     mistral, openrouter, qwen, ollama, vllm and llama_cpp"
                )));
            }
        };
        let Some(url) = base_url else { return Ok(model) };
        if !reqwest::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(SetupError("the base URL must begin with http:// or https://".into()));
        }
        Ok(model.base_url(url))
    }

    fn bearer(self, key: impl AsRef<str>) -> Self {
        match key.as_ref().trim() {
            "" => self,
            key => self.header("authorization", format!("Bearer {key}")),
        }
    }
}

const OPENAI_URL: &str = "https://api.openai.com/v1";
const GEMINI_URL: &str = "https://generativelanguage.googleapis.com/v1beta";
