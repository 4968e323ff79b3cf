//! The `web` command, which starts the server and opens a browser on it.

use std::process::{Command, Stdio};

use clap::Args;

use super::entry::{Registry, Typed};
use super::ui::{self, Ui};
use crate::model::Result;
use crate::operation::definition::About;
use crate::sys::host;
use crate::web::WebServer;

#[derive(Args)]
pub struct Web {
    /// The port on 127.0.0.1; by default the last one, or else any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
}

impl Typed for Web {
    const ABOUT: About = About::new("web", "Review and run the plan in a browser")
        .examples(&["web", "web --port 7410 --no-open"]);

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        // A fresh clone joins its team here, where git may still ask for a password.
        let cx = ui.invocation.open()?;
        cx.read()?;
        cx.store.progress.clear();
        cx.remarks.take_warnings().iter().for_each(|warning| ui::print_warning(warning));

        let server = WebServer::bind(&cx, ui.in_background(), self.port)?;
        let address = server.auth.address();
        let me = cx.identity(None)?.name;
        drop(cx);
        ui.print("address", &if ui.json { address } else { address + "\n" });
        if !ui.json {
            ui::tell(&format!("whoever has that address acts as {me}; Ctrl-C stops the server"));
        }
        if !self.no_open {
            open(&server.auth.address_for_one_use());
        }
        server.run().map(|()| 0)
    }
}

/// Opens the address in a browser, without waiting. A failure is not reported, since the user still
/// has the printed address.
fn open(address: &str) {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => host::shell_command(&browser, address.as_ref()),
        _ => {
            let mut command = Command::new(opener);
            command.arg(address);
            command
        }
    };
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || command.status());
}
