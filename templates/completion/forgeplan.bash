# Completion for forgeplan. In ~/.bashrc: source <(forgeplan completions bash)
_forgeplan() {
    local line=${COMP_LINE:0:COMP_POINT} word about words=() abouts=() at
    # bash replaces only what follows an = or a colon, so what precedes it is left out.
    local before=${line%"$2"} is_quoted=
    [[ $before == *[\"\'] ]] && is_quoted=yes
    before=${before##*[[:space:]]}
    before=${before//[\"\']/}
    while IFS=$'\t' read -r word about; do
        word=${word#"$before"}
        if [[ $is_quoted ]]; then
            # In quotes we cannot escape, so a word that needs it is not offered.
            [[ $word == *[\"\'\$\`\\!]* ]] && continue
        else
            printf -v word %q "$word"
            word=${word//\\,/,}
        fi
        words+=("$word")
        abouts+=("$about")
    done < <(forgeplan __complete -- "$line" 2>/dev/null)
    COMPREPLY=("${words[@]}")
    # Titles are for a list. They must stay out where bash inserts a whole entry (37 and 42).
    if ((${#words[@]} > 1 && COMP_TYPE != 37 && COMP_TYPE != 42)); then
        for at in "${!words[@]}"; do
            [[ ${abouts[at]} ]] && COMPREPLY[at]+="  (${abouts[at]})"
        done
    fi
    return 0
}
complete -o default -F _forgeplan forgeplan
