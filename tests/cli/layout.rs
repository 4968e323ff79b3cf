//! The shape of the source, as `docs/architecture.md` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A module may import from its own line and from those below.
const LAYERS: [&str; 10] = [
    "registry",
    "cli",
    "mcp web",
    "ops runner pages services importers operation working_files",
    "terminal llm coding_agents",
    "ledger",
    "git",
    "plan",
    "model",
    "sys",
];

/// Each module's path, such as `ledger::write::batch`, with its code less comments and tests.
type Modules = BTreeMap<String, String>;

fn read_modules(folder: &Path, parent: &str, modules: &mut Modules) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let name = if stem == "mod" { parent.to_owned() } else { format!("{parent}::{stem}") };
        if path.is_dir() {
            read_modules(&path, &name, modules);
        } else if path.extension().unwrap() == "rs" && !["main", "lib", "tests"].contains(&stem) {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines: Vec<_> =
                code.lines().filter(|line| !line.trim().starts_with("//")).collect();
            modules.insert(name, lines.join("\n"));
        }
    }
}

fn modules() -> Modules {
    let mut modules = Modules::new();
    read_modules(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")), "crate", &mut modules);
    modules
}

/// The paths into the crate that a module's code names, made absolute. `a::{b, c}` gives two.
fn paths_in(module: &str, code: &str) -> Vec<String> {
    let parent = module.rsplit_once("::").unwrap().0;
    let mut paths = Vec::new();
    for (word, start) in [("crate::", "crate"), ("super::", parent), ("self::", module)] {
        for (at, _) in code.match_indices(word) {
            let rest = &code[at + word.len() - 2..];
            let end = rest.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).unwrap();
            let path = format!("{start}{}", &rest[..end]);
            match rest[end..].strip_prefix('{').filter(|_| path.ends_with("::")) {
                Some(list) => {
                    let names = list.split('}').next().unwrap().trim().split_terminator(',');
                    paths.extend(names.map(|name| format!("{path}{}", name.trim())));
                }
                None => paths.push(path),
            }
        }
    }
    paths
}

/// The module that defines what a path names, also if another one re-exports it.
fn home_of(modules: &Modules, path: &str) -> String {
    let mut module = path;
    while !modules.contains_key(module) {
        module = module.rsplit_once("::").unwrap().0;
    }
    let Some(name) = path[module.len()..].split("::").nth(1) else { return module.to_owned() };
    let is_re_export =
        |statement: &&str| statement.contains("pub") && statement.contains("use self::");
    for statement in modules[module].split_inclusive(';').filter(is_re_export) {
        for source in paths_in(module, statement) {
            if source.ends_with(&format!("::{name}")) {
                return home_of(modules, &source);
            }
        }
    }
    module.to_owned()
}

/// Returns the folders that a path enters on its way to `home`, and whose `mod.rs` has code of its
/// own. Using a name that such a folder offers counts as importing that code too.
fn folders_entered(modules: &Modules, importer: &str, home: &str) -> Vec<String> {
    let folders = home.match_indices("::").map(|(at, _)| &home[..at]);
    let is_entered = |folder: &&str| !format!("{importer}::").starts_with(&format!("{folder}::"));
    let has_code = |folder: &&str| modules.get(*folder).is_some_and(|code| code.contains("fn "));
    folders.filter(is_entered).filter(has_code).map(String::from).collect()
}

fn imports(modules: &Modules) -> BTreeMap<String, BTreeSet<String>> {
    let mut imports = BTreeMap::new();
    for (module, code) in modules {
        let mut targets = BTreeSet::new();
        for path in paths_in(module, code) {
            let home = home_of(modules, &path);
            targets.extend(folders_entered(modules, module, &home));
            targets.insert(home);
        }
        targets.remove(module);
        imports.insert(module.clone(), targets);
    }
    imports
}

/// The modules that are in a circle of imports.
fn circles(mut imports: BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    loop {
        let rest = imports.clone();
        imports.retain(|module, targets| {
            let imports_one = targets.iter().any(|target| rest.contains_key(target));
            imports_one && rest.values().any(|targets| targets.contains(module))
        });
        if imports.len() == rest.len() {
            return imports.into_keys().collect();
        }
    }
}

#[test]
fn imports_point_down() {
    let layer = |module: &str| {
        let top = module.split("::").nth(1).unwrap();
        LAYERS.iter().position(|layer| layer.split(' ').any(|name| name == top)).unwrap()
    };
    for (module, targets) in imports(&modules()) {
        for target in targets {
            assert!(layer(&target) >= layer(&module), "{module} imports {target}");
        }
    }
}

#[test]
fn no_files_import_each_other() {
    let mut modules = modules();
    assert_eq!(circles(imports(&modules)), [""; 0]);
    modules.get_mut("crate::model::kind").unwrap().push_str("use super::{Id};");
    assert_eq!(circles(imports(&modules)), ["crate::model::id", "crate::model::kind"]);
}

#[test]
fn a_circle_through_a_name_that_a_folder_re_exports_is_seen() {
    let modules = [
        ("crate::store", "use super::index::Cache;"),
        ("crate::index", "pub use self::cache::Cache; use super::store::Store; fn open() {}"),
        ("crate::index::cache", ""),
    ];
    let modules = Modules::from(modules.map(|(name, code)| (name.into(), code.into())));
    assert_eq!(circles(imports(&modules)), ["crate::index", "crate::store"]);
}

#[test]
fn ops_has_only_commands() {
    let modules = modules();
    for module in modules.keys().filter(|module| module.starts_with("crate::ops::")) {
        // A path is `crate::ops::GROUP::COMMAND`, and a large command has files below that.
        let path: Vec<&str> = module.split("::").collect();
        if let Some(command) = path.get(..4) {
            assert!(modules[&command.join("::")].contains("Operation for"), "{module}");
        }
    }
}

#[test]
fn only_one_folder_knows_git_and_only_one_prints() {
    for (module, code) in modules() {
        let knows_git = code.contains("git2") || code.contains("Command::new(\"git\")");
        assert!(!knows_git || module.starts_with("crate::git"), "{module} knows git");
        let prints = code.contains("println!") || code.contains("process::exit");
        assert!(!prints || module.starts_with("crate::cli"), "{module} prints or exits");
    }
}
