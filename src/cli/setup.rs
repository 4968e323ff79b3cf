//! The commands that set forgeplan up for an MCP client, a shell or `man`, and the command for
//! signing keys.

use std::path::PathBuf;

use clap::Args;

use super::complete;
use super::entry::{Registry, Typed};
use super::ui::{self, Ui};
use crate::mcp;
use crate::model::{Error, Result};
use crate::operation::definition::{About, Toolset};
use crate::ops::history::key;

#[derive(Args)]
pub struct Serve {
    /// Which tools to offer
    #[arg(long, default_value = "default")]
    tools: Toolset,
}

impl Typed for Serve {
    const ABOUT: About =
        About::new("serve", "Serve MCP on stdio").examples(&["serve --tools core"]);

    fn execute(self, ui: &Ui, registry: Registry) -> Result<u8> {
        let tools = registry.entries().filter_map(|entry| entry.tool);
        let offered = tools.filter(|tool| tool.set <= self.tools).collect();
        // Stdout belongs to the protocol, so an error goes to stderr even with --json.
        let refuse = |error| ui::print_error(false, error, ui.help.clone(), &[]);
        Ok(mcp::serve(ui.in_background(), offered).map_or_else(refuse, |()| 0))
    }
}

#[derive(clap::Subcommand)]
enum McpCommand {
    /// Serve MCP on stdio
    #[command(after_help = "Examples:\n  forgeplan mcp serve")]
    Serve(Serve),
    /// Add forgeplan to a client's settings
    #[command(after_help = "Examples:\n  forgeplan mcp install --client claude\n  \
                            forgeplan mcp install --client codex --scope user --dry-run")]
    Install(mcp::install::Request),
}

#[derive(Args)]
pub struct Mcp {
    #[command(subcommand)]
    command: McpCommand,
}

impl Typed for Mcp {
    const ABOUT: About = About::new("mcp", "Serve MCP, or set a client up for it")
        .examples(&["mcp install --client claude"]);

    fn execute(self, ui: &Ui, registry: Registry) -> Result<u8> {
        match self.command {
            McpCommand::Serve(serve) => serve.execute(ui, registry),
            McpCommand::Install(request) => ui.perform(&request),
        }
    }
}

#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Typed for Completions {
    const ABOUT: About = About::new("completions", "Print a shell's completion script")
        .examples(&["completions bash"]);

    fn execute(self, ui: &Ui, registry: Registry) -> Result<u8> {
        Ok(ui.print("script", &complete::script(registry, self.shell)))
    }
}

#[derive(Args)]
pub struct Complete {
    /// The command line, up to the cursor
    line: String,
}

impl Typed for Complete {
    /// The command that the completion scripts call. It has no summary, so the help leaves it out.
    const ABOUT: About = About::new("__complete", "");

    fn execute(self, ui: &Ui, registry: Registry) -> Result<u8> {
        Ok(ui.print("candidates", &complete::candidates(registry, &ui.invocation, &self.line)))
    }
}

#[derive(Args)]
pub struct Man {
    /// The folder to put them in
    folder: PathBuf,
}

impl Typed for Man {
    const ABOUT: About =
        About::new("man", "Write the man pages").examples(&["man ~/.local/share/man/man1"]);

    fn execute(self, ui: &Ui, registry: Registry) -> Result<u8> {
        let folder = ui.invocation.dir.clone().unwrap_or_default().join(self.folder);
        let written = std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(registry.parser(), &folder));
        written.map_err(|error| {
            Error::unusable_file(format_args!("write to {}", folder.display()), error)
        })?;
        Ok(ui.print("message", &format!("Wrote the man pages to {}\n", folder.display())))
    }
}

#[derive(clap::Subcommand)]
enum KeyCommand {
    /// Add someone's public SSH key; the first is your own
    #[command(after_help = "Examples:\n  forgeplan key add Ben ben.pub")]
    Add(key::Add),
    /// List the keys
    #[command(after_help = "Examples:\n  forgeplan key list")]
    List(key::List),
    /// Revoke someone's keys; their earlier approvals stand
    #[command(after_help = "Examples:\n  forgeplan key revoke Ben")]
    Revoke(key::Revoke),
}

#[derive(Args)]
pub struct Key {
    #[command(subcommand)]
    command: KeyCommand,
}

impl Typed for Key {
    const ABOUT: About = About::new("key", "Have approvals signed with SSH keys")
        .examples(&["key add Ana ~/.ssh/id_ed25519.pub", "key list"]);

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        match self.command {
            KeyCommand::Add(request) => ui.perform(&request),
            KeyCommand::List(request) => ui.perform(&request),
            KeyCommand::Revoke(request) => ui.perform(&request),
        }
    }
}
