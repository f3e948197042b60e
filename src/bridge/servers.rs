//! The servers of a configuration, as one provider.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::client::Client;
use crate::base::{BoxFuture, lock};
use crate::config::{Config, ServerEntry};
use crate::runtime::{
    ConfiguredProvider, Exposure, Lookup, Provider, Reply, ToolInfo, UNAVAILABLE,
};

#[derive(Default)]
pub(crate) struct Bridge {
    clients: Mutex<BTreeMap<String, Arc<Client>>>,
    changed: Arc<Notify>,
}

impl Bridge {
    fn clients(&self) -> Vec<Arc<Client>> {
        lock(&self.clients).values().cloned().collect()
    }

    /// The client that has this tool. Of `a` and `a_`, either may have `a___b`, and both is an error.
    async fn owner(&self, name: &str) -> (Option<Arc<Client>>, Lookup) {
        let mut best = (None, Lookup::Absent);
        for client in self.clients() {
            match (client.find(name).await, &best) {
                (Lookup::Found(_), (Some(earlier), Lookup::Found(_))) => {
                    let earlier: &Arc<Client> = earlier;
                    let why = format!(
                        "the servers '{}' and '{}' both have this name; rename one",
                        earlier.link.name, client.link.name
                    );
                    return (None, Lookup::Unavailable(why));
                }
                (Lookup::Absent, _) | (_, (_, Lookup::Found(_))) => {}
                (lookup, _) => best = (Some(client), lookup),
            }
        }
        best
    }
}

impl Provider for Bridge {
    /// The servers connect side by side, so waiting for each in turn takes as long as the slowest.
    fn tools(&self) -> BoxFuture<'_, Vec<ToolInfo>> {
        Box::pin(async {
            let mut tools = Vec::new();
            for client in self.clients() {
                tools.extend(client.tools().await);
            }
            tools
        })
    }

    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Lookup> {
        Box::pin(async move { self.owner(name).await.1 })
    }

    fn call<'a>(
        &'a self,
        name: &'a str,
        args: &'a [OsString],
        stdin: Vec<u8>,
    ) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            match self.owner(name).await.0 {
                Some(client) => client.call(name, args, stdin).await,
                None => {
                    Reply::failure(UNAVAILABLE as u8, format!("{name}: it is no longer offered\n"))
                }
            }
        })
    }

    fn judged_args<'a>(
        &'a self,
        name: &'a str,
        args: &'a [OsString],
        stdin: &'a [u8],
    ) -> BoxFuture<'a, Vec<OsString>> {
        Box::pin(async move {
            match self.owner(name).await.0 {
                Some(client) => client.judged_args(name, args, stdin).await,
                None => args.to_vec(),
            }
        })
    }

    fn reads_stdin(&self, name: &str, args: &[OsString]) -> bool {
        self.clients().iter().any(|client| client.reads_stdin(name, args))
    }

    fn changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.changed.notified())
    }
}

impl ConfiguredProvider for Bridge {
    /// A server whose entry is unchanged keeps its connection, and so its state.
    fn configure(&self, config: &Config, exposure: &Exposure) {
        let launch = |entry: &ServerEntry| entry.url.is_none().then(|| exposure.for_server(entry));
        let mut clients = lock(&self.clients);
        clients.retain(|name, client| {
            let stays = config.servers.get(name) == Some(&client.entry)
                && client.launch == launch(&client.entry)
                && client.end_reason().is_none();
            if stays {
                client.link.wanted.notify_waiters()
            } else {
                client.link.stop.cancel()
            }
            stays
        });
        for (name, entry) in &config.servers {
            clients.entry(name.clone()).or_insert_with(|| {
                Arc::new(Client::start(name, entry.clone(), launch(entry), self.changed.clone()))
            });
        }
    }

    fn health(&self) -> BoxFuture<'_, Vec<(String, Result<usize, String>)>> {
        Box::pin(async {
            let mut report = Vec::new();
            for client in self.clients() {
                let name = &client.link.name;
                let count = |up: Arc<super::link::Up>| {
                    up.table.entries().try_fold(0, |count, tool| tool.map(|_| count + 1))
                };
                // The reason alone, without the advice for a running server.
                let cause = |why| client.end_reason().unwrap_or(why);
                report.push((name.clone(), client.settled().await.and_then(count).map_err(cause)));
            }
            report
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        let clients = std::mem::take(&mut *lock(&self.clients));
        clients.values().for_each(|client| client.link.stop.cancel());
        Box::pin(async move {
            for client in clients.values() {
                client.close().await;
            }
        })
    }
}
