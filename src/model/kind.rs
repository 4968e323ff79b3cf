//! The kinds of artifact, and the depths that say how much validation asks of an artifact.

keywords! {
    /// What sort of artifact something is. `purpose` describes each kind.
    pub enum Kind("kind") {
        Prd = "prd",
        Epic = "epic",
        Spec = "spec",
        Rfc = "rfc",
        Adr = "adr",
        Problem = "problem" | "problemcard" | "problem_card",
        Solution = "solution" | "solutionportfolio" | "solution_portfolio",
        Evidence = "evidence" | "evidencepack" | "evidence_pack",
        Note = "note",
        Refresh = "refresh" | "refreshreport" | "refresh_report",
        /// Work that needs no document. This kind came with format 2.
        Task = "task",
    }
}

keywords! {
    /// How much validation asks of an artifact, from the least to the most.
    pub enum Depth("depth") {
        Note = "note",
        Tactical = "tactical",
        Standard = "standard",
        Deep = "deep" | "critical",
    }
}

impl Kind {
    /// Returns the letters with which this kind's IDs start.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Prd => "PRD",
            Self::Epic => "EPIC",
            Self::Spec => "SPEC",
            Self::Rfc => "RFC",
            Self::Adr => "ADR",
            Self::Problem => "PROB",
            Self::Solution => "SOL",
            Self::Evidence => "EVID",
            Self::Note => "NOTE",
            Self::Refresh => "REF",
            Self::Task => "TASK",
        }
    }

    /// Returns the folder under `.forgeplan/` that has this kind's files.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Prd => "prds",
            Self::Epic => "epics",
            Self::Spec => "specs",
            Self::Rfc => "rfcs",
            Self::Adr => "adrs",
            Self::Problem => "problems",
            Self::Solution => "solutions",
            Self::Evidence => "evidence",
            Self::Note => "notes",
            Self::Refresh => "refresh",
            Self::Task => "tasks",
        }
    }

    /// Describes what this kind is for, as `forgeplan new` lists it.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Prd => "what to build, for whom and why",
            Self::Epic => "a large effort that groups other artifacts",
            Self::Spec => "exact contracts: APIs and data",
            Self::Rfc => "how to build it, with the options weighed",
            Self::Adr => "a decision, with its reasons and consequences",
            Self::Problem => "something wrong, before anyone picks a fix",
            Self::Solution => "rival fixes for a problem, side by side",
            Self::Evidence => "a test or measurement that backs or weakens a decision",
            Self::Note => "anything small that is worth keeping",
            Self::Refresh => "a second look at an ageing decision",
            Self::Task => "a piece of work, for a person or an agent",
        }
    }

    /// Returns the built-in template: the sections of a new artifact, with guidance in comments.
    pub fn template(self, depth: Depth) -> &'static str {
        match self {
            Self::Prd if depth == Depth::Deep => concat!(
                include_str!("../../templates/kinds/prd.md"),
                "\n",
                include_str!("../../templates/kinds/prd-deep.md"),
            ),
            Self::Prd => include_str!("../../templates/kinds/prd.md"),
            Self::Epic => include_str!("../../templates/kinds/epic.md"),
            Self::Spec => include_str!("../../templates/kinds/spec.md"),
            Self::Rfc => include_str!("../../templates/kinds/rfc.md"),
            Self::Adr => include_str!("../../templates/kinds/adr.md"),
            Self::Problem => include_str!("../../templates/kinds/problem.md"),
            Self::Solution => include_str!("../../templates/kinds/solution.md"),
            Self::Evidence => include_str!("../../templates/kinds/evidence.md"),
            Self::Note => include_str!("../../templates/kinds/note.md"),
            Self::Refresh => include_str!("../../templates/kinds/refresh.md"),
            Self::Task => "",
        }
    }

    /// Whether an artifact of this kind must pass the gate in order to be accepted.
    pub fn is_gated(self) -> bool {
        matches!(self, Self::Prd | Self::Epic | Self::Spec | Self::Rfc | Self::Adr)
    }

    /// Whether it proposes or decides something, as opposed to recording what happened.
    pub fn is_decision(self) -> bool {
        self.is_gated() || matches!(self, Self::Problem | Self::Solution)
    }

    pub fn default_depth(self) -> Depth {
        if self.is_gated() { Depth::Standard } else { Depth::Tactical }
    }
}
