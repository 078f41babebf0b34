use std::sync::Arc;

use pulse_engine::{Diagnostic, Engine, codes};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::progress::notifying;
use crate::resources;
use crate::tools::{TOOLS, WRITING_TOOLS};

const INSTRUCTIONS: &str = "Pulse answers questions about tables under one data directory. Call pulse_cohorts to \
    list them, pulse_inspect to learn a table's fields, then pulse_process. A CSV, JSON, Parquet, Arrow, Excel or \
    SPSS file can be named wherever a cohort is. Every answer is {format_version, data, errors, warnings}; read the \
    warnings, which say when records were left out or an answer was cut short.";

pub struct Server {
    engine: Engine,
    lists_cohorts: bool,
}

impl Server {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            lists_cohorts: true,
        }
    }

    /// Whether a client that asks for resources is given the cohorts. They can be read either way.
    pub fn listing_cohorts(self, lists_cohorts: bool) -> Self {
        Self {
            lists_cohorts,
            ..self
        }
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
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_resources()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new("pulse", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let reads = ToolAnnotations::new().read_only(true).open_world(false);
        let writes = reads.clone().read_only(false).destructive(true);
        let tools = TOOLS.iter().map(|tool| (tool, &reads));
        let tools = tools.chain(WRITING_TOOLS.iter().map(|tool| (tool, &writes)));
        let tools = tools.map(|(tool, annotations)| {
            let schema = (tool.schema)().as_object().cloned().unwrap_or_default();
            Tool::new(tool.name, tool.description, Arc::new(schema))
                .with_annotations(annotations.clone())
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        match self.lists_cohorts {
            true => resources::list(&self.engine, page.and_then(|page| page.cursor)).await,
            false => Ok(ListResourcesResult::with_all_items(Vec::new())),
        }
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![
            resources::template(),
        ]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = notifying(&context, resources::read(&self.engine, &request.uri));
        let contents = context.ct.run_until_cancelled(read).await;
        let contents = contents
            .ok_or_else(|| ErrorData::internal_error("the request was cancelled", None))??;
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = TOOLS
            .iter()
            .chain(WRITING_TOOLS)
            .find(|tool| tool.name == request.name)
        else {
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
        let envelope = context
            .ct
            .run_until_cancelled(notifying(&context, answer))
            .await;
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
