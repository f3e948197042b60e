//! Approval by elicitation, in both of its forms.

use serde_json::{Value, json};

use crate::support::{Client, Ran, Scratch, assert_has, modern_meta, with_time_enough};

pub const CONFIG: &str =
    "[[rules]]\ncaps = ['destructive']\ndecision = 'ask'\nreason = 'it destroys'
    [[rules]]\ntools = ['shred']\ndecision = 'deny'";
pub const SCRIPT: &str =
    "echo ran >> log; touch a b; rm a; echo $?; shred b 2>&-; rm b 2>&-; echo $?";

fn start(scratch: &Scratch, options: &[&str]) -> Client {
    Client::start(
        scratch.command(
            &[&["mcp", "--config", &scratch.write("config.toml", CONFIG)], options].concat(),
        ),
    )
}

/// What a client sends back: `accept` ticks `allow`, and `all` ticks both.
fn reply(action: &str) -> Value {
    match action {
        "accept" => json!({"action": "accept", "content": {"allow": true}}),
        "all" => json!({"action": "accept", "content": {"allow": true, "all": true}}),
        "none" => json!({"action": "accept", "content": {"allow": false, "all": true}}),
        "blank" => json!({"action": "accept", "content": {}}),
        _ => json!({"action": action, "content": {"allow": true}}),
    }
}

fn answer(client: &mut Client, action: &str) -> String {
    let question = client.wait_for(|message| message["method"] == "elicitation/create");
    assert_eq!(question["params"]["requestedSchema"]["required"], json!(["allow"]));
    client.send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": reply(action)}));
    question["params"]["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_form_that_is_accepted_blank_is_no_yes() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]).initialized_as("2025-11-25", json!({"elicitation": {}}));
    let id = client.begin_sh("rm -f a");
    answer(&mut client, "blank");
    client.ran(id).fails(126, &["not given"]);
}

#[test]
fn all_answers_the_rest_of_one_call_under_one_rule() {
    let scratch = Scratch::new();
    let config =
        "[[rules]]\ntools = ['seq']\ndecision = 'ask'\n[[rules]]\ntools = ['ls']\ndecision = 'ask'";
    let mut client =
        Client::start(scratch.command(&["mcp", "--config", &scratch.write("config.toml", config)]))
            .initialized_as("2025-11-25", json!({"elicitation": {"form": {}}}));
    for _ in 0..2 {
        let id = client.begin_sh("exec 2>&-; seq 1; ls; seq 2 2; ls; echo $?");
        assert_has(&answer(&mut client, "all"), &["seq 1"]);
        assert_has(&answer(&mut client, "none"), &["Allow? ls"]);
        assert_eq!(client.ran(id).ok(), "1\n2\n126\n");
    }
}

#[test]
fn a_long_command_says_so_and_leaves_room_for_the_rest() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]).initialized_as("2025-11-25", json!({"elicitation": {}}));
    client.begin_sh("rm $(seq 100)");
    let question = answer(&mut client, "decline");
    let lines: Vec<_> = question.lines().collect();
    assert!(lines[0].len() <= 80 && lines[0].contains("Too long"), "{question}");
    assert!(lines[1].starts_with("Directory") && lines[2] == "Reason: it destroys");
    assert!(lines[3].ends_with(" 99 100"));
}

#[test]
fn a_client_that_takes_only_links_gets_no_form() {
    let scratch = Scratch::new();
    let mut client =
        start(&scratch, &[]).initialized_as("2025-11-25", json!({"elicitation": {"url": {}}}));
    client.run(&["rm", "-f", "a"]).errs(126, &["nobody to ask"]);
}

#[test]
fn the_script_answers_before_the_client_gives_up() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]);
    let script = "for n in $(seq 11); do rm -f a; printf '%s ' $?; done";
    let mut response = retry(&mut client, script, None);
    for _ in 0..9 {
        response = retry(&mut client, script, Some((&response, "accept")));
    }
    let ran = Ran::from_response(&response).fails(0, &["no more questions"]);
    assert_eq!(ran.stdout, "0 ".repeat(9) + "126 126 ");
}

#[test]
fn a_script_waits_at_each_question_and_nothing_runs_twice() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]).initialized_as("2025-11-25", json!({"elicitation": {}}));
    let id = client.begin_sh(SCRIPT);
    assert_eq!(
        answer(&mut client, "accept"),
        format!("Allow? rm a\nDirectory: {}\nReason: it destroys", scratch.path("root").display()),
    );
    assert_has(&answer(&mut client, "decline"), &["Allow? rm b\n"]);
    assert_eq!(client.ran(id).stdout, "0\n126\n");
    assert_eq!(scratch.run(&["grep", "-rc", "", "."]).ok(), "./b:0\n./log:1\n");
}

#[test]
fn the_question_shows_the_alias_that_was_used() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[[rules]]\ntools = ['test']\ndecision = 'ask'");
    let mut client = Client::start(scratch.command(&["mcp", "--config", &config]))
        .initialized_as("2025-11-25", json!({"elicitation": {}}));
    let id = client.begin_sh("[ -d . ] && env [ -e . ]");
    assert_has(&answer(&mut client, "accept"), &["Allow? '[' -d . ]\n"]);
    assert_has(&answer(&mut client, "accept"), &["Allow? '[' -e . ]\n"]);
    client.ran(id).ok();
}

#[test]
fn the_question_escapes_control_characters() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]).initialized_as("2025-06-18", json!({"elicitation": {}}));
    let id = client.begin(
        "tools/call",
        json!({"name": "run_tool", "arguments": {"name": "rm", "args": ["a\n\u{1b}[2K\u{202e}"]}}),
    );
    assert_has(&answer(&mut client, "cancel"), &[r"rm 'a'$'\n\033''[2K'$'\342\200\256'"]);
    client.ran(id).errs(126, &["it destroys", "not given"]);
}

#[test]
fn the_clock_stands_still_while_a_person_thinks() {
    let scratch = Scratch::new();
    with_time_enough("the call outlives its limit", |seconds| {
        let mut client = start(&scratch, &["--timeout", &seconds.to_string()])
            .initialized_as("2025-11-25", json!({"elicitation": {}}));
        let id = client.begin_sh("rm -f a; echo done");
        let question = client.wait_for(|it| it["method"] == "elicitation/create" || it["id"] == id);
        question.get("method").is_some() && {
            client.run(&["sleep", "600"]).errs(124, &[]);
            client
                .send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": reply("accept")}));
            let ran = client.ran(id);
            ran.code != 124 && ran.ok() == "done\n"
        }
    });
}

#[test]
fn with_nobody_to_ask_the_answer_is_no() {
    let scratch = Scratch::new();
    start(&scratch, &[]).initialized().run(&["rm", "-f", "a"]).errs(126, &["nobody to ask"]);
}

fn retry(client: &mut Client, script: &str, asked: Option<(&Value, &str)>) -> Value {
    let arguments = json!({"name": "sh", "args": ["-c", script]});
    let mut params = json!({"name": "run_tool", "arguments": arguments, "_meta": modern_meta(json!({"elicitation": {}}))});
    if let Some((response, action)) = asked {
        let (key, question) =
            response["result"]["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(question["method"], "elicitation/create");
        params["requestState"] = response["result"]["requestState"].clone();
        params["inputResponses"] = json!({ key: reply(action) });
    }
    client.request("tools/call", params)
}

#[test]
fn a_retry_carries_the_answer_and_cannot_be_replayed() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]);
    let first = retry(&mut client, SCRIPT, None);
    let second = retry(&mut client, SCRIPT, Some((&first, "accept")));
    assert_has(&second.to_string(), &["rm b"]);
    Ran::from_response(&retry(&mut client, SCRIPT, Some((&first, "accept"))))
        .errs(126, &["used already"]);
    assert_eq!(
        Ran::from_response(&retry(&mut client, SCRIPT, Some((&second, "decline")))).stdout,
        "0\n126\n"
    );
    assert_eq!(scratch.run(&["grep", "-rc", "", "."]).ok(), "./b:0\n./log:1\n");
}

#[test]
fn an_answer_is_no_good_for_another_call() {
    let scratch = Scratch::new();
    scratch.write("root/kept", "");
    let mut client = start(&scratch, &[]);
    let asked = retry(&mut client, "rm -f other", None);
    Ran::from_response(&retry(&mut client, "rm kept", Some((&asked, "accept"))))
        .errs(126, &["another call"]);
    assert!(scratch.path("root/kept").exists());
}

#[test]
fn unanswered_questions_do_not_stall_other_calls() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &[]);
    for _ in 0..64 {
        assert_eq!(retry(&mut client, "rm -f a", None)["result"]["resultType"], "input_required");
    }
    assert_eq!(Ran::from_response(&retry(&mut client, "echo free", None)).ok(), "free\n");
}
