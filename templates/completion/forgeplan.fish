# Completion for forgeplan. In config.fish: forgeplan completions fish | source
function __forgeplan_candidates
    set -l line (commandline --cut-at-cursor --current-process | string collect)
    set -l found (forgeplan __complete -- "$line" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path (commandline --cut-at-cursor --current-token)
    end
end
complete --command forgeplan --no-files --keep-order --arguments '(__forgeplan_candidates)'
