//! Typed tools: registry tools that MCP offers with a schema of their own.

use std::sync::Arc;

use agentbox_tool::Cap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::base::schema;
use crate::config::DEFAULT_TYPED;
use crate::policy::{NamePattern, Subject};
use crate::runtime::{
    Request, Runtime, RuntimeBuilder, State, ToolInfo, TypedForm, parse_arguments,
};

type Translate = dyn Fn(Value) -> Result<Request, String> + Send + Sync;

/// A tool's form with named, typed arguments. Its calls take the same way as any other.
#[derive(Clone)]
pub struct TypedTool {
    pub(crate) name: String,
    pub(crate) tool: String,
    pub(crate) description: String,
    pub(crate) schema: Arc<dyn Fn() -> Map<String, Value> + Send + Sync>,
    pub(crate) translate: Arc<Translate>,
    pub(crate) failure_is_error: bool,
    /// Those of a provided tool. A registry tool's are in the registry.
    provided_caps: Option<Vec<Cap>>,
}

impl TypedTool {
    /// Offers `tool` as `name`, with the schema of `T`.
    ///
    /// `translate` is given the arguments and an empty call of `tool`, and completes the call. Its
    /// error is reported as bad arguments.
    pub fn new<T: JsonSchema + DeserializeOwned + 'static>(
        name: &str,
        tool: &str,
        description: &str,
        translate: impl Fn(T, Request) -> Result<Request, String> + Send + Sync + 'static,
    ) -> Self {
        let empty = Request::new(tool);
        Self {
            name: name.to_owned(),
            tool: tool.to_owned(),
            description: description.to_owned(),
            schema: Arc::new(schema::of::<T>),
            translate: Arc::new(move |arguments| {
                translate(parse_arguments(arguments)?, empty.clone())
            }),
            failure_is_error: false,
            provided_caps: None,
        }
    }

    /// Makes a non-zero exit an MCP error, for a tool whose failure means that nothing was done.
    #[must_use]
    pub fn failure_is_error(self) -> Self {
        Self { failure_is_error: true, ..self }
    }

    pub(super) fn provided(tool: ToolInfo) -> Option<Self> {
        let declaration = tool.declaration?;
        let empty = Request::new(&tool.name);
        Some(Self {
            name: tool.name.clone(),
            tool: tool.name,
            description: declaration["description"].as_str().unwrap_or_default().to_owned(),
            schema: Arc::new(move || schema::normalise(&declaration["inputSchema"])),
            translate: Arc::new(move |arguments| Ok(empty.clone().args([arguments.to_string()]))),
            failure_is_error: true,
            provided_caps: Some(tool.caps),
        })
    }

    pub(crate) fn caps(&self) -> Vec<Cap> {
        self.provided_caps.clone().unwrap_or_else(|| Subject::named(&self.tool).caps)
    }

    /// Whether it runs in the sandbox.
    pub(crate) fn is_confined(&self) -> bool {
        agentbox_tool::installed().get(&self.tool).is_some()
    }
}

impl RuntimeBuilder {
    /// Offers a typed tool, in place of any that has its name.
    pub fn typed(self, typed: TypedTool) -> Self {
        self.typed_form(TypedForm { name: typed.name.clone(), form: Box::new(typed) })
    }
}

impl Runtime {
    /// The typed tools that are offered, other than provided ones.
    pub(super) fn own_typed_tools(&self, state: &State) -> Vec<TypedTool> {
        let patterns = NamePattern::list(&state.config.typed, &state.config);
        let is_wanted = |typed: &TypedTool| match DEFAULT_TYPED.contains(&typed.name.as_str()) {
            true => patterns.iter().any(|pattern| pattern.matches(&typed.name)),
            false => !state.config.typed.iter().any(|name| name == "none"),
        };
        let own =
            self.typed_forms().iter().filter_map(|typed| typed.form.downcast_ref::<TypedTool>());
        own.filter(|typed| is_wanted(typed) && state.rules.is_visible(&Subject::named(&typed.tool)))
            .cloned()
            .collect()
    }

    /// The provided tools that `typed` names.
    pub(super) async fn provided_typed_tools(&self, state: &State) -> Vec<TypedTool> {
        let is_own = |name: &str| {
            name == "none"
                || self.typed_forms().iter().any(|it| it.name == name)
                || DEFAULT_TYPED.contains(&name)
        };
        if state.config.typed.iter().all(|name| is_own(name)) {
            return Vec::new();
        }
        let patterns = NamePattern::list(&state.config.typed, &state.config);
        let tools = self.provided_tools(state, 0).await.into_iter();
        tools
            .filter(|tool| patterns.iter().any(|pattern| pattern.matches(&tool.name)))
            .filter_map(TypedTool::provided)
            .collect()
    }
}
