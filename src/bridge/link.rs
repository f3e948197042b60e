//! Keeps a server connected: the task behind a [`Client`](super::Client), and the state that it publishes.

use std::sync::Arc;
use std::time::Duration;

use rmcp::{Peer, RoleClient};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::{self, ChangeListener, LONGEST_DELAY, Service};
use super::secrets::Secrets;
use super::table::Table;
use crate::config::ServerEntry;

/// The time for a handshake and a first list. Installing a server on its first start can be slow.
const CONNECT_TIME: Duration = Duration::from_secs(120);
const LIST_TIME: Duration = Duration::from_secs(30);
const FIRST_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) enum Status {
    /// An attempt has been under way since then.
    Connecting(tokio::time::Instant),
    Up(Arc<Up>),
    /// It will be tried again.
    Down(String),
    /// It will not.
    Ended(String),
}

pub(super) struct Up {
    pub peer: Peer<RoleClient>,
    pub table: Table,
    /// Cancelled by a call that finds the connection broken.
    pub broken: CancellationToken,
}

pub(super) struct Link {
    pub name: String,
    pub secrets: Secrets,
    pub status: watch::Sender<Status>,
    /// Told whenever the tools that are offered change.
    pub changed: Arc<Notify>,
    /// Cuts a delay short, since somebody is waiting.
    pub wanted: Notify,
    pub stop: CancellationToken,
}

impl Link {
    /// `entry` has its variables expanded.
    pub async fn maintain(self: Arc<Self>, entry: ServerEntry) {
        let mut retries = 0;
        let why = loop {
            let why = self.secrets.hide(&self.connect_once(&entry, &mut retries).await);
            // A stdio server has lost its state with its process.
            if self.stop.is_cancelled() || entry.url.is_none() {
                break why;
            }
            if entry.max_retries.is_some_and(|most| retries >= most) {
                break format!("{why}; gave up after max_retries, which is {retries}");
            }
            if retries == 0 {
                tracing::warn!("server {}: {why}; trying again", self.name);
            }
            self.publish(Status::Down(why));
            tokio::select! {
                () = sleep(FIRST_DELAY.saturating_mul(1 << retries.min(16)).min(LONGEST_DELAY)) => {}
                () = self.wanted.notified() => {}
                () = self.stop.cancelled() => {}
            }
            retries += 1;
        };
        if !self.stop.is_cancelled() {
            tracing::warn!("server {}: {why}", self.name);
        }
        self.publish(Status::Ended(why));
    }

    fn publish(&self, status: Status) {
        fn tools(status: &Status) -> &[serde_json::Value] {
            if let Status::Up(up) = status { &up.table.tools } else { &[] }
        }
        if tools(&self.status.send_replace(status.clone())) != tools(&status) {
            self.changed.notify_one();
        }
    }

    /// Connects and stays connected. It returns the reason why that ended.
    async fn connect_once(&self, entry: &ServerEntry, retries: &mut u32) -> String {
        let list_changed = Arc::new(Notify::new());
        let open = timeout(
            CONNECT_TIME,
            connection::open(
                &self.name,
                entry,
                &self.secrets,
                ChangeListener(list_changed.clone()),
            ),
        );
        let (service, process) = match self.stop.run_until_cancelled(open).await {
            Some(Ok(Ok(opened))) => opened,
            Some(Ok(Err(why))) => return why,
            Some(Err(_)) => return format!("it did not answer in {} s", CONNECT_TIME.as_secs()),
            None => return "it was closed".into(),
        };
        let (peer, cancel) = (service.peer().clone(), service.cancellation_token());
        let mut closed = std::pin::pin!(Service::waiting(service));
        let own_reason = tokio::select! {
            biased;
            _ = &mut closed => None,
            () = self.stop.cancelled() => Some("it was closed".to_owned()),
            why = self.follow(&peer, &list_changed, entry, retries) => Some(why),
        };
        let has_died = own_reason.is_none() || peer.is_transport_closed();
        // Whoever asks from here on waits for the reason, or for the next attempt.
        self.publish(Status::Connecting(tokio::time::Instant::now()));
        if own_reason.is_some() {
            cancel.cancel();
            let _ = closed.await;
        }
        let exit_report = match process {
            Some(process) => process.exit_report().await,
            None => None,
        };
        exit_report
            .filter(|_| has_died)
            .or(own_reason)
            .unwrap_or_else(|| "the connection closed".into())
    }

    /// Publishes the tools, and again at each change, until the connection proves broken.
    async fn follow(
        &self,
        peer: &Peer<RoleClient>,
        list_changed: &Notify,
        entry: &ServerEntry,
        retries: &mut u32,
    ) -> String {
        let (broken, is_stdio) = (CancellationToken::new(), entry.url.is_none());
        let list = async {
            let mut is_first = true;
            loop {
                let listed = timeout(LIST_TIME, connection::list_tools(peer)).await;
                match listed.unwrap_or_else(|_| {
                    Err(format!("it did not list its tools in {} s", LIST_TIME.as_secs()))
                }) {
                    Ok(mut tools) => {
                        tools.retain(|tool| {
                            entry.tools.admits(tool["name"].as_str().unwrap_or_default())
                        });
                        let table = Table::new(&self.name, tools);
                        self.publish(Status::Up(Arc::new(Up {
                            peer: peer.clone(),
                            table,
                            broken: broken.clone(),
                        })));
                    }
                    Err(why) if is_first || !is_stdio => return why,
                    Err(why) => tracing::warn!("server {}: {}", self.name, self.secrets.hide(&why)),
                }
                (*retries, is_first) = (0, false);
                list_changed.notified().await;
            }
        };
        let listen = async {
            loop {
                connection::subscribe(peer, list_changed).await;
                // If the subscription ended with the server, listing finds that out.
                list_changed.notify_one();
                sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            why = list => why,
            () = listen => unreachable!("it listens for ever"),
            () = broken.cancelled(), if !is_stdio => "the connection broke".into(),
        }
    }
}
