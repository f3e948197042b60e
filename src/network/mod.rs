//! Who may connect where, and the proxy through which calls reach hosts by name.

mod dial;
mod proxy;
mod target;
mod variables;

pub(crate) use dial::ConnectPolicy;
pub(crate) use proxy::serve_proxy;
pub(crate) use target::{ConnectTarget, Destination, Scope};
pub(crate) use variables::proxy_variables;
