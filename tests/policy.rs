//! Visibility and rules, on a call and on every command inside it.

use serde_json::json;

use crate::support::{BINARY, Scratch};

const DENY_RM: &str =
    "[[rules]]\ntools = ['rm']\nargs = 'victim'\ndecision = 'deny'\nreason = 'it is precious'";

const ROUTES_TO_RM: [&str; 27] = [
    "rm victim",
    "true | rm victim",
    "echo $(rm victim)",
    "cat <(rm victim)",
    "rm victim & wait",
    "eval 'r''m victim'",
    "x=vic; command rm ${x}tim",
    "exec -a ls rm victim",
    "echo victim | xargs rm",
    "find . -name victim -exec rm {} ';'",
    "find . -name victim -execdir rm {} +",
    "env -i rm victim",
    "env -S 'rm victim'",
    "timeout 60 nice nohup rm victim",
    "awk 'BEGIN { system(\"rm victim\") }'",
    "awk 'BEGIN { \"rm victim\" | getline }'",
    "echo | sed '1e rm victim'",
    "/bin/rm victim",
    "/usr/bin/env /usr/bin/rm victim",
    "/bin/sh -c 'rm victim'",
    "printf '#!/bin/sh\\nrm victim\\n' > s; chmod +x s; ./s",
    "printf '#!/usr/bin/env bash\\nrm victim\\n' > s; chmod +x s; ./s",
    "printf '#!/bin/rm victim\\n' > s; chmod +x s; ./s",
    "echo 'rm victim' > s; . ./s",
    "ln -sf \"$1\" rm; ./rm victim",
    "\"$1\" rm victim",
    "trap 'rm victim' EXIT",
];

#[test]
fn every_route_to_rm_works_when_allowed_and_none_when_denied() {
    for hosts in [&[][..], &["--host", "*"]] {
        let host_routes = ["ln -sf /bin/rm other; ./other victim", "/bin/../bin/rm victim"]
            .into_iter()
            .filter(|_| !hosts.is_empty());
        for (config, refusal) in [
            ("", None),
            (DENY_RM, Some("it is precious")),
            ("deny_tools = ['rm']", Some("not among the allowed")),
        ] {
            let scratch = Scratch::new();
            let mut client = scratch.serve_with(config, hosts);
            for route in ROUTES_TO_RM.into_iter().chain(host_routes.clone()) {
                scratch.write("root/victim", "");
                let ran = client.run(&["sh", "-c", route, "sh", BINARY]);
                assert_eq!(
                    scratch.path("root/victim").exists(),
                    refusal.is_some(),
                    "{route} under {config:?} {hosts:?}: {ran:?}"
                );
                assert!(ran.stderr.contains(refusal.unwrap_or_default()), "{route}: {ran:?}");
            }
        }
    }
}

#[test]
fn a_path_as_the_calls_own_name_is_judged_by_what_it_leads_to() {
    let scratch = Scratch::new();
    scratch.write("root/victim", "");
    let mut client = scratch.serve_with(DENY_RM, &["--host", "*"]);
    client.sh("ln -s /bin/rm cat; echo 'rm victim' > script; echo '#!/bin/rm victim' > rm; chmod +x script rm").ok();
    for argv in [&["/bin/rm", "victim"][..], &["./cat", "victim"], &["./script"], &["./rm"]] {
        client.run(argv).fails(126, &["it is precious"]);
    }
    assert!(scratch.path("root/victim").exists());
}

#[test]
fn a_script_that_takes_a_tools_place_is_bound_by_that_tools_rules() {
    let routes = ["rm victim", "env rm victim", "echo victim | xargs rm", "timeout 60 rm victim"];
    for (config, refusal) in [
        ("", None),
        (DENY_RM, Some("it is precious")),
        ("deny_tools = ['rm']", Some("not among the allowed")),
    ] {
        let scratch = Scratch::new();
        let mut client = scratch.serve_with(config, &[]);
        for first_line in ["#!/bin/sh", ""] {
            scratch.write("root/mocks/rm", format!("{first_line}\necho mocked\n"));
            for route in routes {
                let ran = client.sh(&format!("chmod +x mocks/rm; PATH=$PWD/mocks:$PATH; {route}"));
                assert_eq!(ran.stdout == "mocked\n", refusal.is_none(), "{route}: {ran:?}");
                assert!(ran.stderr.contains(refusal.unwrap_or_default()), "{route}: {ran:?}");
            }
        }
    }
}

#[test]
fn closing_descriptors_lifts_nothing_and_with_no_decision_the_answer_is_no() {
    let scratch = Scratch::new();
    scratch.write("root/other", "");
    let mut client = scratch.serve_with(DENY_RM, &[]);
    for spoil in ["$fd>&-", "$fd>/dev/null"] {
        let script = format!("for fd in {{3..300}}; do eval \"exec {spoil}\"; done; rm victim");
        client.sh(&script).fails(126, &["refused"]);
    }
    client.sh("ulimit -n 3; rm other").fails(126, &["could not be consulted"]);
    client.sh("rm other").ok();
}

#[test]
fn a_shell_builtin_is_bound_as_its_tool() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&["--deny", "echo", "--deny", "kill", "--deny", "test"]);
    for script in
        ["echo a", "builtin echo a", "command echo a", "x=$(echo a)", "kill -0 $$", "[ a ]"]
    {
        assert_eq!(client.sh(script).fails(126, &["not among the allowed"]).stdout, "");
    }
}

#[test]
fn options_that_start_a_program_unseen_are_refused() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&["--host", "*"]);
    for script in
        ["split --filter=cat", "split --fil cat", "sort --compress-program=cat", "install -Ds a b"]
    {
        client.sh(script).fails(126, &["is refused"]);
    }
}

#[test]
fn the_allow_list_is_the_whole_list_and_deny_always_hides() {
    let scratch = Scratch::new();
    let config = "allow_tools = ['bash', 'ca?', 'seq']\ndeny_tools = ['seq']";
    let mut client =
        scratch.serve_with(config, &["--allow", "ls", "--allow", "wc", "--deny", "wc"]);
    assert_eq!(client.listed(json!({})), ["bash", "cat", "ls", "seq", "sh"]);
    assert_eq!(client.offered(), ["list_tools", "run_tool", "shell"]);
    assert_eq!(client.sh("seq 1 | cat").ok(), "1\n");
    client.run(&["wc"]).errs(126, &["list_tools"]);
    crate::support::eventually("the warning is logged", || {
        client.stderr().contains("deny_tools is ignored")
    });
}

#[test]
fn the_strictest_matching_rule_wins_and_the_default_decides_the_rest() {
    let scratch = Scratch::new();
    let config = "default_decision = 'deny'
        [[rules]]
        caps = ['read-only']
        decision = 'allow'
        [[rules]]
        tools = ['sh']
        decision = 'allow'
        [[rules]]
        tools = ['s*']
        args = '^1 3$'
        decision = 'deny'
        reason = 'too many'";
    let mut client = scratch.serve_with(config, &[]);
    assert_eq!(client.sh("seq 1 2 | tac").ok(), "2\n1\n");
    client.run(&["seq", "1", "3"]).errs(126, &["too many"]);
    client.sh("touch file").fails(126, &["no rule allows it"]);
}

#[test]
fn rules_see_the_caps_of_the_invocation() {
    let scratch = Scratch::new();
    scratch.write("root/v", "b\na\n");
    let mut client =
        scratch.serve_with("[[rules]]\ncaps = ['destructive']\ndecision = 'deny'", &[]);
    for script in [
        "sed -n p v",
        "find . -name v",
        "sort v",
        "awk 1 v",
        "uniq v",
        "xxd v",
        "tree",
        "ln -s v l",
    ] {
        client.run(&script.split(' ').collect::<Vec<_>>()).ok();
        client.sh(&script.replace("v l", "v m")).ok();
    }
    for script in [
        "sed -i d v",
        "sed --in=.b d v",
        "find . -delete",
        "awk -i inplace 0 v",
        "sort -o v v",
        "tee v",
        "ln -sf l v",
        "uniq /dev/null v",
        "shuf -o v v",
        "xxd l v",
        "tree -o v",
    ] {
        client.run(&script.split(' ').collect::<Vec<_>>()).errs(126, &["refused by policy"]);
        client.sh(script).fails(126, &["refused by policy"]);
    }
    assert_eq!(scratch.read("root/v"), "b\na\n");
}
