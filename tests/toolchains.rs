//! What `--dev` finds in a home folder that the tests furnish, and what it must never give.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{Client, Scratch, assert_has, finish};

/// Each folder of `PATH`, and a file elsewhere that its programs need.
const INSTALLATIONS: [(&str, &str); 15] = [
    (".pyenv/shims", ".pyenv/versions/3.12/lib/os.py"),
    (".nvm/versions/node/v22/bin", ".nvm/versions/node/v20/lib/node_modules/npm/cli.js"),
    (
        ".local/share/fnm/aliases/default/bin",
        ".local/share/fnm/node-versions/v22/installation/lib/a",
    ),
    (".volta/bin", ".volta/tools/image/node/22/bin/node"),
    (".bun/bin", ".bun/install/global/node_modules/a/index.js"),
    (".local/share/mise/shims", ".local/share/mise/installs/go/1/bin/go"),
    (".asdf/shims", ".asdf/installs/ruby/3/lib/a.rb"),
    (".sdkman/candidates/java/21/bin", ".sdkman/candidates/maven/3/lib/a.jar"),
    (".linuxbrew/bin", ".linuxbrew/Cellar/jq/1/lib/libjq.so"),
    ("miniforge3/condabin", "miniforge3/envs/science/lib/a.so"),
    ("sdk/go/bin", "sdk/go/src/runtime/proc.go"),
    (".cargo/bin", ".rustup/toolchains/stable/lib/libstd.so"),
    (".local/bin", ".local/share/uv/python/cpython-3.12/lib/os.py"),
    (".fly/bin", ".fly/lib/a.so"),
    ("zig", "zig/lib/std.zig"),
];

/// Files that hold nothing but a secret.
const SECRETS: &str = ".ssh/id_ed25519 .netrc .git-credentials .pypirc .cargo/credentials.toml .gradle/gradle.properties
    .local/share/uv/credentials/credentials.toml .local/share/keyrings/login .local/bin/.env .local/bin/api-token.txt
    .fly/config.yml zig/notes.txt .pyenv/versions/3.12/pip.conf .nvm/versions/node/v20/etc/npmrc .linuxbrew/var/db
    miniforge3/.condarc miniforge3/pkgs/urls.txt miniforge3/conda-meta/history miniforge3/envs/science/conda-meta/state
    miniforge3/envs/science/etc/conda/activate.d/keys.sh .sdkman/candidates/maven/3/conf/settings.xml
    .asdf/installs/nodejs/22/etc/npmrc certificates/private/key .npm/_cacache/index-v5/a .npm/_logs/debug.log";

/// Settings that mix mirrors with secrets.
const SETTINGS: [(&str, &str); 9] = [
    (".config/pip/pip.conf", "[global]\r\nindex-url = https://me:CANARY@example.com/pip\r\nextra-index-url =\r\n  https://CANARY@example.com/extra\r\nproxy = http://me:CANARY@example.com\r\n"),
    (".npmrc", "\u{feff}registry=https://example.com/npm\n@own:registry=https://example.com/scoped\n//example.com/:_authToken=CANARY\n_auth=CANARY\n; CANARY"),
    (".yarnrc.yml", "npmRegistryServer: \"https://example.com/yarn\"\nnpmAuthToken: CANARY\nnpmScopes:\n  a:\n    npmAuthToken: CANARY"),
    (".condarc", "channels:\n- https://example.com/t/CANARY/conda\nanaconda_token: CANARY"),
    (".config/uv/uv.toml", "[[index]]\nurl = 'https://example.com/uv?key=CANARY'\npassword = 'CANARY'"),
    (".config/go/env", "GOPROXY=https://me:CANARY@example.com/go,direct\nGOAUTH=CANARY"),
    (".cargo/config.toml", "[registries.own]\nindex = 'sparse+https://example.com/cargo/'\ntoken = 'CANARY'"),
    (".m2/settings.xml", "<settings><servers><server><id>m</id><password>CANARY</password></server></servers><!-- CANARY -->
        <mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://me:CANARY@example.com/maven</url></mirror></mirrors>
        <profiles><profile><id>p</id><properties><id>CANARY</id></properties></profile></profiles></settings>"),
    (".config/mise/config.toml", "[tools]\ngo = '1'\n[env]\nKEY = 'CANARY'"),
];

fn program(scratch: &Scratch, name: &str) {
    let file = scratch.write(name, "#!/bin/sh\necho ran\n");
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn link(scratch: &Scratch, name: &str, target: &str) {
    std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    symlink(scratch.path(target), scratch.path(name)).unwrap();
}

/// agentbox, with these folders of the home at the front of `PATH`.
fn with_path(scratch: &Scratch, folders: &[&str], args: &[&str]) -> Command {
    let folders = folders.iter().chain(&["/usr/bin", "/bin"]).map(|it| scratch.path(it));
    let mut command = scratch.command(args);
    command.env("PATH", std::env::join_paths(folders).unwrap());
    command
}

fn serve(command: Command) -> Client {
    Client::start(command).initialized()
}

fn furnished() -> Scratch {
    let scratch = Scratch::new();
    for (folder, needed) in INSTALLATIONS {
        program(&scratch, &format!("{folder}/tool"));
        scratch.write(needed, "needed\n");
    }
    [".cargo/bin/rustup", ".cargo/bin/cargo", ".local/bin/uv", ".local/bin/npm"]
        .iter()
        .for_each(|it| program(&scratch, it));
    SECRETS.split_whitespace().for_each(|name| _ = scratch.write(name, "CANARY\n"));
    SETTINGS.iter().for_each(|(name, text)| _ = scratch.write(name, text));
    scratch
}

#[test]
fn what_path_leads_to_is_readable_and_never_writable() {
    let (scratch, folders) = (furnished(), INSTALLATIONS.map(|it| it.0));
    program(&scratch, ".local/share/pipx/venvs/black/bin/black");
    scratch.write(".local/share/pipx/venvs/black/lib/black.py", "needed\n");
    link(&scratch, ".local/bin/black", ".local/share/pipx/venvs/black/bin/black");
    let mut client = serve(with_path(&scratch, &folders, &["mcp", "--dev"]));
    let mut closed = serve(with_path(&scratch, &folders, &["mcp", "--dev", "--toolchains=false"]));
    let doctor = finish(with_path(&scratch, &folders, &["doctor", "--dev"])).ok();
    for (folder, needed) in INSTALLATIONS {
        assert_eq!(client.sh(&format!("../{folder}/tool; cat ../{needed}")).ok(), "ran\nneeded\n");
        client.sh(&format!("echo > ../{needed} || touch ../{folder}/new")).fails(1, &[]);
        closed.sh(&format!("cat ../{needed}")).fails(1, &["Permission denied"]);
        let is_listed = |it: &std::path::Path| doctor.contains(&format!("read {}: ", it.display()));
        assert!(scratch.path(needed).ancestors().any(is_listed), "{needed} is not in {doctor}");
    }
    assert_eq!(
        client.run(&["cat", "/etc/shells"]).ok(),
        std::fs::read_to_string("/etc/shells").unwrap()
    );
    let script = "black; cat ../.local/share/pipx/venvs/black/lib/*; ls ../.pyenv/versions";
    assert_eq!(client.sh(script).ok(), "ran\nneeded\n3.12\n");
}

#[test]
fn mirrors_and_certificates_are_passed_on_and_no_secret_is() {
    let scratch = furnished();
    scratch.write("certificates/ours.pem", "BEGIN CERTIFICATE\n");
    scratch.write("certificates/client.pem", "BEGIN PRIVATE KEY CANARY\n");
    scratch.write("both.pem", "BEGIN CERTIFICATE\nBEGIN RSA PRIVATE KEY CANARY\n");
    let start = |args: &[&str]| {
        let mut command = with_path(&scratch, &INSTALLATIONS.map(|it| it.0), args);
        command
            .env("SSL_CERT_DIR", scratch.path("certificates"))
            .env("PIP_CERT", scratch.path("both.pem"));
        command.env("UV_INDEX", "own=https://me:CANARY@example.com/variable");
        command.envs(
            ["NPM_TOKEN", "UV_INDEX_OWN_PASSWORD", "CARGO_REGISTRIES_OWN_TOKEN"]
                .map(|it| (it, "CANARY")),
        );
        command
    };
    let mut client = serve(start(&["mcp", "--dev"]));
    let everything = "env; cat $SSL_CERT_DIR/ours.pem; find ~ $CARGO_HOME -type f -exec cat {} +";
    let given = client.sh(everything).ok();
    for mirror in
        "pip extra npm scoped yarn t/withheld/conda uv go,direct cargo/ maven variable".split(' ')
    {
        assert_has(&given, &[&format!("https://example.com/{mirror}"), "BEGIN CERTIFICATE"]);
    }
    let doctor = finish(start(&["doctor", "--dev"])).stdout;
    assert_has(&doctor, &["both.pem, which PIP_CERT names, holds a private key", "withheld "]);
    assert!(!given.contains("CANARY") && !doctor.contains("CANARY"), "{given}{doctor}");
    let files = SECRETS.split_whitespace().chain(SETTINGS.map(|it| it.0));
    for file in files.chain(["certificates/client.pem", "both.pem"]) {
        client.run(&["cat", &format!("../{file}")]).fails(1, &["Permission denied"]);
    }
}

#[test]
fn a_file_above_the_root_is_read_only_if_tools_need_it_and_it_is_harmless() {
    let scratch = Scratch::new();
    for name in [".python-version", ".yarnrc", ".npmrc", "notes", "root/yarn.lock"] {
        scratch.write(name, "plain\n");
    }
    scratch.write(".editorconfig", "token = CANARY");
    link(&scratch, ".nvmrc", "notes");
    let mut client = scratch.serve(&["--dev"]);
    assert_eq!(client.sh("cat ../.python-version ../.yarnrc").ok(), "plain\nplain\n");
    for name in ["../.npmrc", "../.editorconfig", "../.nvmrc"] {
        client.run(&["cat", name]).fails(1, &["Permission denied"]);
    }
    assert_has(client.info["instructions"].as_str().unwrap(), &["yarn --no-default-rc"]);
    scratch.run(&["doctor", "--dev", "--read", "../.npmrc"]).ok();
}

#[test]
fn an_interpreter_that_is_out_of_reach_or_absent_is_explained() {
    let scratch = Scratch::new();
    scratch.write("python/lib/os.py", "needed\n");
    scratch.run(&["install", "-D", "/bin/cat", "../python/bin/cat"]).ok();
    link(&scratch, "root/.venv/bin/cat", "python/bin/cat");
    let (script, installation) =
        (".venv/bin/cat ../python/lib/os.py", scratch.path("python").display().to_string());
    let mut client = scratch.serve(&["--dev"]);
    client.sh(script).fails(126, &[&format!("`--read {installation}`")]);
    assert_eq!(scratch.serve(&["--dev", "--read", &installation]).sh(script).ok(), "needed\n");
    client.sh("echo '#!/absent' > script; chmod +x script").ok();
    client.run(&["./script"]).fails(127, &["its interpreter was not found"]);
}

#[test]
fn a_folder_of_path_never_opens_the_home_around_it() {
    let scratch = Scratch::new();
    ["tool", "bin/tool", ".local/bin/tool", ".config/tool"]
        .iter()
        .for_each(|it| program(&scratch, it));
    let secrets =
        ["notes", "lib/notes", "share/notes", ".local/share/notes", ".config/gh/hosts.yml"];
    secrets.iter().for_each(|name| _ = scratch.write(name, "CANARY"));
    scratch.write("conda-meta/history", "");
    link(&scratch, "bin/home", "");
    let mut client =
        serve(with_path(&scratch, &["", "bin", ".local/bin", ".config"], &["mcp", "--dev"]));
    assert_eq!(client.sh("tool; ../bin/tool").ok(), "ran\nran\n");
    for name in secrets {
        client.run(&["cat", &format!("../{name}")]).fails(1, &["Permission denied"]);
    }
}

#[test]
fn what_a_call_plants_grants_nothing_at_the_next_start() {
    let scratch = Scratch::new();
    program(&scratch, "private/bin/tool");
    let secrets =
        ["lib/a", "toolchains/a", "registry/a", "versions/a", "repository/a", "ca.pem", "bin/tool"];
    secrets.iter().for_each(|name| _ = scratch.write(&format!("private/{name}"), "CANARY"));
    scratch.write("private/npmrc", "registry=https://example.com/CANARY");
    ["own/bin/rustup", "own/bin/cargo", "own/bin/pyenv"]
        .iter()
        .for_each(|it| program(&scratch, it));
    // The user's own links, into the project.
    for (name, target) in [
        ("own/bin/linked", "root/program"),
        ("via", "root/folder"),
        (".pyenv", "root/folder"),
        (".npmrc", "root/npmrc"),
        (".m2", "root/folder"),
    ] {
        link(&scratch, name, target);
    }
    let plant = r#"p=$(realpath ../private); cache=${CARGO_HOME%/*}; echo $cache
        ln -s $p folder; ln -s $p $cache/folder; ln -s $p/bin/tool program; ln -s $p/npmrc npmrc; ln -s $p/ca.pem ca.pem
        mkdir -p .venv/bin $cache/bin sub; ln -s $p/bin/tool .venv/bin/python; ln -s $p/bin/tool $cache/bin/tool
        echo "home = $p/bin" > .venv/pyvenv.cfg; echo "cafile=$p/ca.pem" > .npmrc"#;
    let cache = scratch.serve(&["--dev"]).sh(plant).ok();
    let in_cache = ["bin", "folder/bin"].map(|it| format!("{}/{it}", cache.trim_end()));
    let planted = [
        "root/.venv/bin",
        "root/folder/bin",
        "root/sub/../../private/bin",
        "via/bin",
        "own/bin",
        &in_cache[0],
        &in_cache[1],
    ];
    for options in [&[][..], &["--read-only"]] {
        let mut command = with_path(&scratch, &planted, &[&["mcp", "--dev"], options].concat());
        command.envs(
            ["JAVA_HOME", "RUSTUP_HOME", "CARGO_HOME"].map(|it| (it, scratch.path("root/folder"))),
        );
        command.env("SSL_CERT_FILE", scratch.path("root/ca.pem"));
        let mut client = serve(command);
        for name in secrets {
            client.run(&["cat", &format!("../private/{name}")]).fails(1, &["Permission denied"]);
        }
        client.sh("grep -r CANARY ~").fails(1, &[]);
    }
    // The same folder is granted when the user names it.
    serve(with_path(&scratch, &["private/bin"], &["mcp", "--dev"])).sh("cat ../private/lib/a").ok();
}

#[test]
fn the_server_writes_through_no_link_in_the_cache_or_the_home() {
    let scratch = Scratch::new();
    program(&scratch, "own/bin/cargo");
    scratch.write(".cargo/registry/index/r/config.json", "theirs");
    let victim = scratch.write("victim/config.toml", "intact");
    let start = || serve(with_path(&scratch, &["own/bin"], &["mcp", "--dev"]));
    for planted in ["$CARGO_HOME", "$CARGO_HOME/registry/index/r", "$CARGO_HOME/config.toml"] {
        let target = if planted.ends_with(".toml") { &victim } else { "$PWD/../victim" };
        let mut client = start();
        client
            .sh(&format!(
                "rm -r $CARGO_HOME; mkdir -p $(dirname {planted}); ln -s {target} {planted}"
            ))
            .ok();
        client.sh("ln -s $PWD/../victim ~/.config || true").fails(0, &[]);
        scratch.write(".config/git/ignore", planted);
        client.reload("reloaded");
        client.sh("cargo; rm -rf ~/.config").ok();
        start().sh("cargo").ok();
        assert_eq!(scratch.read("victim/config.toml"), "intact");
        assert_eq!(scratch.path("victim").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_cache_lasts_and_is_private_to_its_root() {
    let scratch = Scratch::new();
    scratch.write("other/a", "");
    let kept = scratch
        .serve(&["--dev"])
        .sh("mkdir $XDG_CACHE_HOME; cd $XDG_CACHE_HOME; echo kept > a; realpath a")
        .ok();
    let mut client = scratch.serve(&["--dev"]);
    assert_eq!(client.sh("cat $XDG_CACHE_HOME/a").ok(), "kept\n");
    scratch
        .serve(&["--dev", "--root", "../other"])
        .run(&["cat", kept.trim_end()])
        .fails(1, &["Permission denied"]);
    scratch.serve(&[]).run(&["cat", kept.trim_end()]).fails(1, &["Permission denied"]);
    std::fs::remove_dir_all(scratch.path(".cache")).unwrap();
    client.sh("mkdir $XDG_CACHE_HOME").ok();
    let mut command = scratch.command(&["doctor", "--dev"]);
    command.env("XDG_CACHE_HOME", scratch.path("root/cache"));
    assert_has(
        &finish(command).stdout,
        &["problem  package caches last only as long as the server"],
    );
}

#[test]
fn the_users_caches_are_lent_as_they_change_and_cannot_be_written() {
    let scratch = Scratch::new();
    ["own/bin/go", "own/bin/uv"].iter().for_each(|it| program(&scratch, it));
    let downloads = "go/pkg/mod/cache/download/m/@v";
    ["v1.zip", "v1.lock", "list"]
        .iter()
        .for_each(|it| _ = scratch.write(&format!("{downloads}/{it}"), "v1\n"));
    for name in ["six", "other"] {
        scratch.write(&format!(".cache/uv/archive-v0/id-{name}/a.py"), "");
        link(
            &scratch,
            &format!(".cache/uv/wheels-v5/pypi/{name}/1"),
            &format!(".cache/uv/archive-v0/id-{name}"),
        );
    }
    scratch.write("root/deep/er/go.mod", "");
    scratch.write("root/requirements.txt", "Six==1\n");
    let mut client = serve(with_path(&scratch, &["own/bin"], &["mcp", "--dev"]));
    let lent = "cd $GOMODCACHE/cache/download/m/@v; ls; cat *";
    assert_eq!(client.sh(lent).ok(), "v1.zip\nv1\n");
    assert_eq!(client.sh("cd $XDG_CACHE_HOME/u?/archive-v0; ls */*").ok(), "id-six/a.py\n");
    client.sh(&format!("{lent}; echo poisoned > v1.zip")).fails(1, &["Permission denied"]);
    std::fs::remove_file(scratch.path(&format!("{downloads}/v1.zip"))).unwrap();
    scratch.write(&format!("{downloads}/v2.zip"), "v2\n");
    assert_eq!(client.sh(&format!("go; {lent}")).ok(), "ran\nv2.zip\nv2\n");
}
