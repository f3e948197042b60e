//! A hint comes from what was refused, whatever the exit code, and following it works.

use crate::support::{Scratch, assert_has, program};

#[test]
fn a_refusal_is_told_once_wherever_its_message_went_and_its_option_works() {
    let scratch = Scratch::new();
    scratch.write("docs/a", "text\n");
    scratch.write("docs/b", "text\n");
    scratch.write("root/sub/own", "");
    let (docs, probe) = (scratch.path("docs").display().to_string(), program("probe"));
    for (script, option) in [
        ("cd sub; cat ../../docs/{a,b} 2> /dev/null | tail -1", "--read"),
        ("f=../docs/a; { read line < $f; } 2>&1 | wc -l", "--read"),
        ("/usr/bin/cut -c1 ../docs/a 2>&1 | tail -1", "--read"),
        ("probe write ../docs/new 2> /dev/null; true", "--write"),
        ("{ mkdir -p ../docs/x/y; rm ../docs/b; } 2>&1 | wc -l", "--write"),
    ] {
        let stderr = scratch
            .serve(&["--host", &probe])
            .sh(script)
            .fails(0, &[&format!("`{option} {docs}`")])
            .stderr;
        assert_eq!(stderr.matches("agentbox:").count(), 1, "{stderr}");
        scratch.serve(&["--host", &probe, option, &docs]).sh(&format!("{script}; : > own")).ok();
    }
}

#[test]
fn text_that_only_looks_like_a_refusal_is_none() {
    let scratch = Scratch::new();
    let file = scratch.write("docs/a", "");
    scratch.write(
        "root/log",
        format!(
            "cat: {file}: Permission denied\nGET https://example.com{file}: Permission denied\n"
        ),
    );
    let mut client = scratch.serve(&["--host", "git"]);
    for script in [
        "cat log",
        "cat log; false",
        "cat log >&2",
        "grep denied log 2>&1",
        "git version; cat log",
        "git version; tail -1 log >&2; false",
        "mkdir -p $PWD/a",
    ] {
        let ran = client.sh(script);
        assert!(!ran.stderr.contains("agentbox:"), "{script}: {ran:?}");
    }
}

#[test]
fn none_advises_opening_keys_devices_or_a_home() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    for name in
        [".ssh/config", ".cargo/credentials.toml", ".netrc", ".config/gh/hosts.yml", "app/tls.key"]
    {
        scratch.write(name, "canary");
        let stderr = client
            .sh(&format!("cat ../{name}; ls ../{name}/.. ..; : > ../{name}.new"))
            .fails(1, &["refused to"])
            .stderr;
        assert!(!stderr.contains("`--"), "{stderr}");
    }
    let settings = scratch.write(".cargo/config.toml", "");
    client.sh("cat ../.cargo/config.toml").fails(1, &[&format!("`--read {settings}`")]);
    assert!(!client.sh("ls /dev").fails(2, &["devices stay closed"]).stderr.contains("`--"));
    assert_has(&client.sh(": > /tmp/agentbox-test-file; true").stderr, &["use $TMPDIR"]);
}
