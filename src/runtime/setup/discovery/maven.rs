//! Gives Maven its settings: the user's mirrors, a private repository, and the user's own behind it.

use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;
use roxmltree::{Document, Node};

use super::mirrors::cleared;
use super::programs::SearchPath;
use super::survey::Survey;

/// The elements that say where artifacts come from. `servers`, `proxies` and `properties` hold passwords.
const KEPT: &str = "mirror mirrorOf blocked id url layout profile activation activeByDefault activeProfile
    repositories repository pluginRepositories pluginRepository releases snapshots enabled updatePolicy
    checksumPolicy pluginGroup";
const LISTS: [&str; 4] = ["mirrors", "profiles", "activeProfiles", "pluginGroups"];
const HOST: &str = "agentbox-host";

pub(super) fn pass_on(survey: &mut Survey<'_>, cache: &Path, on_path: &SearchPath) {
    let users = survey.home.join(".m2/settings.xml");
    let program = on_path.0.iter().find_map(|folder| survey.resolve(&folder.join("mvn")));
    if program.is_none() && !users.with_file_name("").exists() {
        return;
    }
    let conf = program.and_then(|it| Some(it.parent()?.with_file_name("conf")));
    for name in ["m2.conf", "logging", "toolchains.xml"] {
        conf.iter().for_each(|conf| _ = survey.grant(&conf.join(name), "mvn is on PATH"));
    }
    let (mut lists, mut repository, mut is_offline) = (LISTS.map(|_| String::new()), None, false);
    for file in [users].into_iter().chain(conf.map(|it| it.join("settings.xml"))) {
        let (Some(text), source) = (survey.read_settings(&file), shell_word(&file)) else {
            continue;
        };
        let Ok(document) = Document::parse(text.trim_start()) else {
            survey
                .found
                .shortfalls
                .push(format!("{source} is not valid XML, so its settings are not passed on"));
            continue;
        };
        let child =
            |name| document.root_element().children().find(|it| it.tag_name().name() == name);
        for (list, name) in lists.iter_mut().zip(LISTS) {
            list.extend(child(name).map(|it| filtered(survey, it, &source)));
        }
        let home = survey.home.to_string_lossy();
        repository = repository.or(child("localRepository")
            .map(|it| PathBuf::from(text_of(it).replace("${user.home}", &home))));
        is_offline |= child("offline").is_some_and(|it| text_of(it) == "true");
        survey.found.notes.push(format!("mirrors and repositories from {source}"));
    }
    let repository = repository.unwrap_or_else(|| survey.home.join(".m2/repository"));
    if let Some(real) = survey.grant(&repository, "what Maven has fetched") {
        lists[1] += &host_profile(&real);
        lists[2] += &element("activeProfile", HOST);
    }
    let lists: String = LISTS.iter().zip(&lists).map(|(name, list)| element(name, list)).collect();
    let own =
        element("localRepository", &escaped(&cache.join("maven/repository").to_string_lossy()));
    let offline = element("offline", &is_offline.to_string());
    survey.put(".m2/settings.xml", element("settings", &(own + &offline + &lists)));
    // Maven fails on global settings that it cannot read, and before 3.9 takes options from no variable.
    survey.put(".m2/global-settings.xml", "<settings/>\n");
    survey.put(
        ".mavenrc",
        "set -- \"$@\" -gs \"$HOME/.m2/global-settings.xml\" -Daether.offline.protocols=file\n",
    );
}

/// The user's repository, as a remote one that is asked first.
fn host_profile(repository: &Path) -> String {
    let path = repository.to_string_lossy().replace('%', "%25").replace(' ', "%20");
    let unchecked = element("checksumPolicy", "ignore");
    let fields = [
        element("id", HOST),
        element("url", &escaped(&format!("file://{path}"))),
        element("releases", &unchecked),
        element("snapshots", &(element("updatePolicy", "always") + &unchecked)),
    ]
    .concat();
    let repositories = element("repositories", &element("repository", &fields));
    let plugins = element("pluginRepositories", &element("pluginRepository", &fields));
    element("profile", &[element("id", HOST), repositories, plugins].concat())
}

/// The kept elements in `node`, as XML.
fn filtered(survey: &mut Survey<'_>, node: Node<'_, '_>, source: &str) -> String {
    let is_kept = |it: &Node| KEPT.split_whitespace().any(|name| it.tag_name().name() == name);
    let write = |it: Node| {
        let content = match it.tag_name().name() {
            _ if it.children().any(|it| it.is_element()) => filtered(survey, it, source),
            "mirrorOf" => escaped(&format!("{},!{HOST}", text_of(it))),
            _ => escaped(&cleared(survey, &text_of(it), source)),
        };
        element(it.tag_name().name(), &content)
    };
    node.children().filter(is_kept).map(write).collect()
}

fn text_of(node: Node<'_, '_>) -> String {
    let text: String = node.children().filter(Node::is_text).filter_map(|it| it.text()).collect();
    text.trim().to_owned()
}

fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>\n")
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
