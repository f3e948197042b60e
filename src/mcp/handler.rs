//! Answers MCP's requests.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::declarations::{self, LIST_TOOLS, ListArguments, RUN_TOOL};
use super::pending::{self, PendingCall};
use super::results::{self, Form};
use super::typed::TypedTool;
use super::{ServerState, instructions};
use crate::base::exposed;
use crate::runtime::{BAD_REQUEST, REFUSED, Request, RunArguments, parse_arguments};

const STALE: &str = "refused: this approval was used already, has expired, or is for another call; make the call afresh";

type Page = Option<PaginatedRequestParams>;
type Context = RequestContext<RoleServer>;

/// Every list is one page, so no cursor is one that this server gave.
fn first_page(page: Page) -> Result<(), ErrorData> {
    match page.and_then(|page| page.cursor).filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(ErrorData::invalid_params("unknown cursor: the list has one page", None)),
        None => Ok(()),
    }
}

/// One client's session.
pub(super) struct Handler {
    shared: Arc<ServerState>,
    ended: CancellationToken,
}

impl Handler {
    pub fn new(shared: Arc<ServerState>) -> Self {
        Self { ended: shared.draining.child_token(), shared }
    }

    async fn typed_tool(&self, is_named: impl Fn(&str) -> bool) -> Option<TypedTool> {
        let runtime = &self.shared.runtime;
        let state = runtime.state();
        match runtime.own_typed_tools(&state).into_iter().find(|typed| is_named(&typed.name)) {
            Some(typed) => Some(typed),
            // Boxed, like the other rare waits, since every call's future is moved several times.
            None => Box::pin(runtime.provided_typed_tools(&state))
                .await
                .into_iter()
                .find(|typed| is_named(&typed.name)),
        }
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        )
        .with_server_info(Implementation::new(self.shared.name, self.shared.version))
        .with_instructions(instructions::text(&self.shared.runtime))
    }

    async fn list_tools(&self, page: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        first_page(page)?;
        Ok(ListToolsResult::with_all_items(declarations::all(&self.shared.runtime).await))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let state = self.shared.runtime.state();
        let spelling = state.config.spelling();
        let bare = spelling.off_wire(&params.name);
        let is_named = |name: &str| {
            bare.is_some_and(
                |bare| if spelling.safe { bare == exposed(name) } else { bare == name },
            )
        };
        let arguments = Value::Object(params.arguments.unwrap_or_default());
        if is_named(LIST_TOOLS) {
            let tools = match parse_arguments::<ListArguments>(arguments) {
                Ok(arguments) => Box::pin(arguments.select(&self.shared.runtime)).await,
                Err(why) => Err(why),
            };
            return Ok(results::listing(tools).into());
        }
        let (form, request) = if is_named(RUN_TOOL) {
            (
                Form::Structured,
                parse_arguments::<RunArguments>(arguments).and_then(Request::try_from),
            )
        } else if let Some(typed) = self.typed_tool(is_named).await {
            (
                Form::Text {
                    failure_is_error: typed.failure_is_error,
                    cap: state.config.max_output_bytes,
                },
                (typed.translate)(arguments),
            )
        } else {
            let message = format!(
                "unknown tool '{}'; {} runs a command by name",
                &params.name[..params.name.floor_char_boundary(200)],
                spelling.on_wire(RUN_TOOL)
            );
            return Err(ErrorData::invalid_params(message, None));
        };
        let call = match (request, params.request_state) {
            (Err(why), _) => {
                Err((BAD_REQUEST, format!("bad arguments for {}: {why}", params.name)))
            }
            (Ok(request), None) => Ok(PendingCall::start(&self.shared.runtime, request, &context)),
            (Ok(request), Some(token)) => self
                .shared
                .parked
                .resume(&token, &request, params.input_responses)
                .ok_or_else(|| (REFUSED, STALE.into())),
        };
        Ok(match call {
            Ok(call) => pending::attend(&self.shared, call, form, &context).await,
            Err((exit_code, message)) => {
                form.render(self.shared.runtime.reject(&params.name, exit_code, &message)).into()
            }
        })
    }

    // Some clients ask for these whatever the server declares, and show an error as a fault.

    async fn list_prompts(&self, page: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        first_page(page).map(|()| ListPromptsResult::default())
    }

    async fn list_resources(
        &self,
        page: Page,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        first_page(page).map(|()| ListResourcesResult::default())
    }

    async fn list_resource_templates(
        &self,
        page: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        first_page(page).map(|()| ListResourceTemplatesResult::default())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.shared.runtime.tools_changed();
        loop {
            tokio::select! {
                Ok(()) = changes.changed() => drop(context.sink().notify_tool_list_changed().await),
                () = context.cancelled() => return Ok(()),
                () = self.shared.draining.cancelled() => return Ok(()),
            }
        }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.shared.runtime.tools_changed();
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
            while changes.changed().await.is_ok() {
                let _ = context.peer.notify_tool_list_changed().await;
            }
        }));
    }
}
