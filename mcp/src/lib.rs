//! The MCP server: a thin layer that hands each tool call to the [`pulse_engine::Engine`].

mod progress;
mod resources;
mod server;
mod tools;

pub use server::Server;
