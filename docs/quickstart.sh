#!/bin/sh
# Builds forgeplan and shows its main job in a throwaway remote with two clones.
# Set FORGEPLAN to the absolute path of a binary to skip the build.
set -eu

if [ -z "${FORGEPLAN:-}" ]; then
    cd "$(dirname "$0")/.."
    # Naming the examples builds the dependencies as `cargo test` will, so that it can reuse them.
    cargo build --locked --bins --examples
    FORGEPLAN=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)/debug/forgeplan
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git init -q --bare -b main remote.git
for clone in one two; do
    git init -q -b main $clone
    git -C $clone remote add origin ../remote.git
    git -C $clone config user.name "dev-$clone"
    git -C $clone config user.email "$clone@example.invalid"
    git -C $clone config commit.gpgSign false
done
git -C one commit -q --allow-empty -m "Start"
git -C one push -q origin main

forgeplan() { "$FORGEPLAN" "$@"; }
say() { printf '\n# %s\n' "$1"; }
# Prints a command, and runs it in a clone.
in_clone() {
    printf '%s$ %s\n' "$1" "$2"
    (cd "$1" && eval "$2")
}

say "Share a ledger through the remote, and create a numbered document."
in_clone one 'forgeplan init --remote origin'
in_clone one 'forgeplan new prd "Authentication system" --no-edit'

say "An agent claims it."
in_clone one 'forgeplan claim PRD-001 --agent worker-1 --note "implementing FR-003"'

say "The other clone needs no set-up, and its agent is refused."
if in_clone two 'forgeplan claim PRD-001 --agent worker-2'; then exit 1; fi
in_clone two 'forgeplan claims'

say "The holder hands the work on."
in_clone one 'forgeplan release PRD-001 --agent worker-1 --note "FR-003 is half done"'
in_clone two 'forgeplan claim PRD-001 --agent worker-2'

say "A reviewer reads the history, with forgeplan or with plain git."
in_clone two 'forgeplan log'
in_clone two 'forgeplan verify'
in_clone two 'git --no-pager log --oneline refs/forgeplan/main'

say "Write a small plan. The third task waits for the first."
in_clone one 'forgeplan new task "Cart"'
in_clone one 'forgeplan new task "Help page"'
in_clone one 'forgeplan new task "Totals" --after TASK-001'

say "Two workers run it, and a lander tests their work and puts it on main."
# This stands in for a coding agent. It writes the task's title to a file.
printf '#!/bin/sh\nhead -n 1 "$FORGEPLAN_CONTEXT" > "$FORGEPLAN_ID.txt"\n' > agent.sh
chmod +x agent.sh
in_clone two 'forgeplan run --jobs 2 --kind task --agent m1 --commit --check "grep -q TASK *.txt" --land -- ../agent.sh'
in_clone one 'git pull -q origin main && cat TASK-001.txt TASK-002.txt TASK-003.txt'
