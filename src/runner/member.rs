//! Tells a process, through its environment, that a supervisor started it, and in which role.

use std::process::Command;

use crate::model::Agent;

/// The job of one process in a fleet.
#[derive(Clone, Copy, PartialEq)]
pub enum MemberRole {
    Worker,
    Lander,
}

/// One of the processes of `run --jobs`.
#[derive(Clone)]
pub struct Member {
    pub role: MemberRole,
    /// The agent's name under which it claims work.
    pub name: Agent,
}

impl MemberRole {
    const ALL: [Self; 2] = [Self::Worker, Self::Lander];

    /// Returns the environment variable that has the name of a member in this role.
    fn variable(self) -> &'static str {
        match self {
            Self::Worker => "FORGEPLAN_WORKER",
            Self::Lander => "FORGEPLAN_LANDER",
        }
    }
}

impl Member {
    /// Returns the member that this process is, or None if no supervisor started it.
    pub fn current() -> Option<Self> {
        MemberRole::ALL.into_iter().find_map(|role| {
            let name = std::env::var(role.variable()).ok()?.parse().ok()?;
            Some(Self { role, name })
        })
    }

    /// Makes the command start as this member.
    pub fn assign_to(&self, command: &mut Command) {
        command.env(self.role.variable(), self.name.as_str());
    }

    /// Removes the member variables from a command's environment, so that a program which a member
    /// starts does not take itself for that member.
    pub fn hide_from(command: &mut Command) {
        for role in MemberRole::ALL {
            command.env_remove(role.variable());
        }
    }
}
