//! What each built-in agent needs in order to use each provider.

#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Provider {
    /// Amazon Bedrock, with your AWS credentials kept on the host
    Bedrock,
    /// Google Vertex AI; the agent can read your application default credentials
    Vertex,
    /// A compatible endpoint, such as a company gateway
    Endpoint,
    /// A model served on this machine, as by Ollama
    Local,
}

/// Values may hold `{model}`, `{url}`, `{region}` and `{project}`.
#[derive(Clone, Copy)]
pub struct Recipe {
    agent: &'static str,
    provider: Provider,
    pub(super) args: &'static [&'static str],
    pub(super) env: &'static [(&'static str, &'static str)],
    /// What goes before the model's name in `--model`.
    pub(super) model_prefix: &'static str,
    /// Whether the agent has no default model there.
    pub needs_model: bool,
    /// For an endpoint, the protocol that it must speak.
    pub protocol: &'static str,
    /// For an endpoint, the path that its URL usually ends in.
    pub path: &'static str,
    /// For an endpoint, the variable in which the agent looks for the key.
    pub(super) key: &'static str,
}

const BEDROCK: Recipe = Recipe {
    agent: "",
    provider: Provider::Bedrock,
    args: &[],
    env: &[],
    model_prefix: "",
    needs_model: false,
    protocol: "",
    path: "",
    key: "",
};

const VERTEX: Recipe = Recipe {
    provider: Provider::Vertex,
    ..BEDROCK
};

const ENDPOINT: Recipe = Recipe {
    provider: Provider::Endpoint,
    needs_model: true,
    protocol: "OpenAI Chat Completions",
    path: "/v1",
    key: "ENDPOINT_API_KEY",
    ..BEDROCK
};

const GOOGLE_PROJECT: (&str, &str) = ("GOOGLE_CLOUD_PROJECT", "{project}");
const GOOGLE_LOCATION: (&str, &str) = ("GOOGLE_CLOUD_LOCATION", "{region}");

const RECIPES: [Recipe; 12] = [
    Recipe {
        agent: "pi",
        args: &["--provider", "amazon-bedrock"],
        ..BEDROCK
    },
    Recipe {
        agent: "pi",
        args: &["--provider", "google-vertex"],
        env: &[GOOGLE_PROJECT, GOOGLE_LOCATION],
        ..VERTEX
    },
    Recipe {
        agent: "pi",
        args: &["--provider", "endpoint"],
        env: &[
            ("PI_ENDPOINT_BASE_URL", "{url}"),
            ("PI_ENDPOINT_MODEL", "{model}"),
        ],
        ..ENDPOINT
    },
    Recipe {
        agent: "claude",
        env: &[("CLAUDE_CODE_USE_BEDROCK", "1")],
        ..BEDROCK
    },
    Recipe {
        agent: "claude",
        env: &[
            ("CLAUDE_CODE_USE_VERTEX", "1"),
            ("ANTHROPIC_VERTEX_PROJECT_ID", "{project}"),
            ("CLOUD_ML_REGION", "{region}"),
        ],
        ..VERTEX
    },
    Recipe {
        agent: "claude",
        // Emptied, or the user's key for Anthropic would follow the base URL.
        env: &[("ANTHROPIC_BASE_URL", "{url}"), ("ANTHROPIC_API_KEY", "")],
        needs_model: false,
        protocol: "Anthropic Messages",
        path: "",
        key: "ANTHROPIC_AUTH_TOKEN",
        ..ENDPOINT
    },
    Recipe {
        agent: "codex",
        args: &[
            "-c",
            "model_provider=endpoint",
            "-c",
            "model_providers.endpoint={name='endpoint', base_url='{url}', env_key='ENDPOINT_API_KEY'}",
        ],
        needs_model: false,
        protocol: "OpenAI Responses",
        ..ENDPOINT
    },
    Recipe {
        agent: "gemini",
        env: &[
            ("GOOGLE_GENAI_USE_VERTEXAI", "true"),
            GOOGLE_PROJECT,
            GOOGLE_LOCATION,
        ],
        ..VERTEX
    },
    Recipe {
        agent: "gemini",
        env: &[("GOOGLE_GEMINI_BASE_URL", "{url}")],
        needs_model: false,
        protocol: "Gemini",
        path: "",
        key: "GEMINI_API_KEY",
        ..ENDPOINT
    },
    Recipe {
        agent: "opencode",
        model_prefix: "amazon-bedrock/",
        needs_model: true,
        ..BEDROCK
    },
    Recipe {
        agent: "opencode",
        env: &[GOOGLE_PROJECT, ("GOOGLE_VERTEX_LOCATION", "{region}")],
        model_prefix: "google-vertex/",
        needs_model: true,
        ..VERTEX
    },
    Recipe {
        agent: "opencode",
        env: &[(
            "OPENCODE_CONFIG_CONTENT",
            r#"{"enabled_providers": ["endpoint"], "provider": {"endpoint": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{url}", "apiKey": "{env:ENDPOINT_API_KEY}"}, "models": {"{model}": {}}}}}"#,
        )],
        model_prefix: "endpoint/",
        ..ENDPOINT
    },
];

impl Provider {
    /// How `agent` uses this provider, if it can.
    pub fn recipe(self, agent: &str) -> Option<&'static Recipe> {
        // A local model is an endpoint on the loopback.
        let provider = match self {
            Self::Local => Self::Endpoint,
            other => other,
        };
        let mut recipes = RECIPES.iter();
        recipes.find(|recipe| recipe.agent == agent && recipe.provider == provider)
    }
}
