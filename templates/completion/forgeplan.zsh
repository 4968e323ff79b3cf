#compdef forgeplan
# In ~/.zshrc, after compinit: source <(forgeplan completions zsh)
_forgeplan() {
    local word about
    local -a found
    forgeplan __complete -- "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null |
        while IFS=$'\t' read -r word about; do
            word=${word//\\/\\\\}
            found+=("${word//:/\\:}${about:+:$about}")
        done
    _describe forgeplan found || _files
}
if [[ $funcstack[1] == _forgeplan ]]; then
    _forgeplan "$@"
else
    compdef _forgeplan forgeplan
fi
