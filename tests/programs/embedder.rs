//! An embedder that uses every extension point. `embedder check` asserts on the library's
//! behaviour, `embedder serve` offers a typed tool, and anything else is the multicall binary.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentbox::bridge::Client;
use agentbox::config::ServerEntry;
use agentbox::*;
use serde_json::json;

const PACK: &[Tool] = &[
    Tool::new("shout", |call| {
        let words = call.args().join(" ".as_ref()).to_ascii_uppercase();
        writeln!(call.out, "{}", words.display())?;
        Ok(Exit::SUCCESS)
    })
    .synopsis("Print in capitals"),
    Tool::new("crash", |_| std::process::abort()),
];

struct ByName;

impl Policy for ByName {
    fn decide(&self, command: &Command) -> Option<Verdict> {
        match command.tool.as_str() {
            "rm" => Some(Verdict::new(Decision::Deny, "no removing")),
            "seq" => Some(Verdict::new(Decision::Ask, "counts")),
            _ => None,
        }
    }
}

struct Recorder(Arc<Mutex<Vec<String>>>);

impl Approver for Recorder {
    fn approve<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, bool> {
        self.0.lock().unwrap().push(question.command.to_string());
        Box::pin(async { question.command.args == ["1"] })
    }
}

struct Rewriter;

impl Hook for Rewriter {
    fn before<'a>(&'a self, call: &'a mut Request) -> BoxFuture<'a, Result<(), String>> {
        if call.name == "unlink" {
            call.name = "rm".into();
        }
        Box::pin(async { Ok(()) })
    }

    fn after<'a>(
        &'a self,
        _: &'a Request,
        result: &'a mut Outcome,
    ) -> BoxFuture<'a, Result<(), String>> {
        result.stdout = result.stdout.replace("hunter2", "***");
        Box::pin(async { Ok(()) })
    }
}

struct Measurer;

impl Provider for Measurer {
    fn tools(&self) -> BoxFuture<'_, Vec<ToolInfo>> {
        Box::pin(async { vec![ToolInfo::new("measure", "Count the bytes of the input")] })
    }

    fn call<'a>(&'a self, _: &'a str, _: &'a [OsString], stdin: Vec<u8>) -> BoxFuture<'a, Reply> {
        Box::pin(async move { Reply::success(format!("{}\n", stdin.len())) })
    }
}

async fn check(agentbox: Agentbox) {
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let builder =
        agentbox.runtime(Config::default()).policy(ByName).approver(Recorder(asked.clone()));
    let runtime = builder.hook(Rewriter).provider(Measurer).build().await.unwrap();
    let sh = async |script: &str| runtime.execute(Request::new("sh").args(["-c", script])).await;

    std::fs::write("kept", "").unwrap();
    assert_eq!(sh("echo a; rm kept; seq 1; seq 2; echo $?").await.stdout, "a\n1\n126\n");
    assert_eq!(
        *asked.lock().unwrap(),
        ["seq 1", "seq 2"],
        "the approver sees only what is asked about"
    );
    let Preflight::Done(refused) = runtime.preflight(Request::new("unlink").args(["kept"])).await
    else {
        panic!("a hook turned a call into a denied one, and it was cleared");
    };
    assert!(
        refused.is_error
            && refused.stderr.contains("no removing")
            && std::fs::exists("kept").unwrap()
    );
    let Preflight::Cleared(cleared) =
        runtime.preflight(Request::new("echo").args(["hunter2"])).await
    else {
        panic!("echo was not cleared");
    };
    assert_eq!(runtime.run_body(cleared).await.stdout, "***\n");

    assert_eq!(sh("shout abc | measure - | xargs shout bytes:").await.stdout, "BYTES: 4\n");
    assert_eq!(runtime.execute(Request::new("crash")).await.exit_code, 134);
    assert!(runtime.tools().await.iter().any(|tool| tool.name == "measure"));
    assert!(
        runtime.static_tool_names().contains(&"shout")
            && !runtime.static_tool_names().contains(&"measure")
    );

    let began = async {
        while !std::fs::exists("pid").unwrap() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        outcome = sh("echo $$ > new; mv new pid; sleep 600") => panic!("it ended by itself: {outcome:?}"),
        () = began => {}
    }
    let process = format!("/proc/{}", std::fs::read_to_string("pid").unwrap().trim());
    while std::fs::exists(&process).unwrap() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    let mut with_jobs = Config::default();
    with_jobs.max_jobs = 1;
    let dropped = agentbox.runtime(with_jobs).build().await.unwrap();
    let started = dropped.execute(Request::new("sh").args(["-c", "sleep 600 & echo $!"])).await;
    let process = format!("/proc/{}", started.stdout.trim());
    assert!(started.job == Some(1) && std::fs::exists(&process).unwrap());
    drop(dropped);
    while std::fs::exists(&process).unwrap() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    let mut bad = Config::default();
    bad.default_timeout_seconds = 0.0;
    assert!(runtime.reload(bad).await.unwrap_err().to_string().contains("default_timeout_seconds"));

    let own = std::env::current_exe().unwrap().display().to_string();
    let client =
        Client::connect("inner", ServerEntry::stdio([own.as_str(), "serve"])).await.unwrap();
    assert!(
        client.connected()
            && client.list_tools().await.unwrap().iter().any(|tool| tool["name"] == "yell")
    );
    let result = client.call_tool("yell", json!({"text": "hi"})).await.unwrap();
    assert_eq!(bridge::result_text(result["content"].as_array().unwrap()), "HI\n");
    client.close().await;
    assert!(!client.connected());
    println!("checked");
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Yell {
    text: String,
}

async fn serve(agentbox: Agentbox) {
    let yell = TypedTool::new("yell", "shout", "Print in capitals", |Yell { text }, call| {
        Ok(call.args([text]))
    });
    let runtime = agentbox.runtime(Config::default()).typed(yell).build().await.unwrap();
    agentbox.server(runtime).serve_stdio(std::future::pending()).await.unwrap();
}

fn main() -> ExitCode {
    let agentbox = init(builtin_tools().with_pack(PACK)).named("embedder", "9.9");
    let tokio = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    match std::env::args().nth(1).as_deref() {
        Some("check") => tokio().block_on(check(agentbox)),
        Some("serve") => tokio().block_on(serve(agentbox)),
        _ => return agentbox.main(),
    }
    ExitCode::SUCCESS
}
