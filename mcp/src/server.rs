use std::sync::Arc;

use pulse_engine::{Diagnostic, Engine, codes};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::tools::TOOLS;

const INSTRUCTIONS: &str = "Pulse answers questions about tables under one data directory. Call pulse_inspect to \
    learn a table's fields, then pulse_process. Every answer is {format_version, data, errors, warnings}; read the \
    warnings, which say when records were left out or an answer was cut short.";

pub struct Server {
    engine: Engine,
}

impl Server {
    pub fn new(engine: Engine) -> Self {
        Self { engine }
    }

    /// Serves one client on standard input and output, until it closes its end.
    pub async fn serve_stdio(self) -> Result<(), Diagnostic> {
        let broken = |error: &dyn std::fmt::Display| {
            Diagnostic::new(
                codes::DATA_FILE,
                format!("the MCP transport failed: {error}"),
            )
        };
        match self.serve(rmcp::transport::stdio()).await {
            Ok(running) => running
                .waiting()
                .await
                .map(drop)
                .map_err(|error| broken(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(broken(&error)),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pulse", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = TOOLS.iter().map(|tool| {
            let schema = (tool.schema)().as_object().cloned().unwrap_or_default();
            Tool::new(tool.name, tool.description, Arc::new(schema))
                .with_annotations(ToolAnnotations::new().read_only(true).open_world(false))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = TOOLS.iter().find(|tool| tool.name == request.name) else {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {:?}", request.name),
                None,
            ));
        };
        let answer = (tool.call)(
            &self.engine,
            Value::Object(request.arguments.unwrap_or_default()),
        );
        // rmcp only signals a cancellation. Dropping the call is what stops its work.
        let envelope = context.ct.run_until_cancelled(answer).await;
        let envelope = envelope.unwrap_or_else(|| {
            Diagnostic::new(codes::PULSE_CANCELLED, "the request was cancelled").into()
        });
        let content = vec![ContentBlock::text(envelope.to_json())];
        Ok(if envelope.data.is_some() {
            CallToolResult::success(content)
        } else {
            CallToolResult::error(content)
        }
        .into())
    }
}
