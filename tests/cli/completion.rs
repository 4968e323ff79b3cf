//! Completion, in the shells themselves.

use crate::prelude::*;
use crate::terminal::{Terminal, shop};

const CTRL_U: &str = "\u{15}";

#[test]
fn values_come_from_the_mirror_with_no_network() {
    let world = World::new();
    let (_, [repo]) = world.team();
    repo.ok("new adr 'Keep sessions' --tag team=web --claim --agent 'Ana Lee'");
    repo.ok("new task Other");
    repo.meter("");
    for (line, offered) in [
        ("get A", "ADR-001\tKeep sessions"),
        ("link task-1 ad", "adr-001\tKeep sessions"),
        ("release ", "ADR-001\tKeep sessions"),
        ("new ta", "task\ta piece of work, for a person or an agent"),
        ("list --state=done,cl", "--state=done,claimed"),
        ("list --status rej", "rejected"),
        ("list --tag t", "team=web"),
        ("claim ADR-001 --agent \"Ana L", "Ana Lee"),
        ("claim --ttl", "--ttl-minutes\t1 to 1440; 30 by default"),
        ("import ", ""),
    ] {
        let line = shell_words::quote(&format!("forgeplan {line}")).into_owned();
        assert_eq!(repo.run(&format!("__complete -- {line}")).stdout.trim_end(), offered, "{line}");
    }
    assert_eq!(world.read("traffic"), "");
    let nowhere = world.at("nowhere");
    says(nowhere.run("__complete -- 'forgeplan -C ../clone0 get '").stdout, "TASK-001");
    assert_eq!(nowhere.run("__complete -- 'forgeplan get '").stdout, "");
}

fn press_tab_in(shell: &str, setting_up: &str) {
    let world = World::new();
    let repo = shop(&world);
    repo.ok("claim task-2 --agent 'Zoe $(touch x)'");
    let mut terminal = Terminal::sized(&repo, 120, 40, shell);
    terminal
        .at("", &format!("{setting_up}; echo is' 'ready\r"))
        .at("is ready", "forgeplan get TASK-00\t\t");
    terminal.at("Take coupons", CTRL_U);
    for (typed, completed) in [
        ("forgeplan get ad", "forgeplan get adr-001"),
        ("forgeplan list --tag=team=", "--tag=team=web"),
        ("forgeplan import READ", "import README.md"),
    ] {
        terminal.at("", &format!("{typed}\t")).at(completed, CTRL_U);
    }
    terminal
        .at("", "forgeplan release TASK-002 --agent Z\t")
        .at("touch", "\r")
        .at("Released TASK-002", "exit\r");
    terminal.at("[exit", "");
    assert!(!repo.path.join("x").exists());
}

#[test]
#[ignore = "needs bash, zsh and fish; .ci/run installs them"]
fn tab_completes_in_bash_zsh_and_fish() {
    press_tab_in("bash --norc", "source <(forgeplan completions bash)");
    press_tab_in(
        "zsh -f",
        "unsetopt automenu; autoload compinit; compinit -u; source <(forgeplan completions zsh)",
    );
    press_tab_in("fish --no-config", "forgeplan completions fish | source");
}
