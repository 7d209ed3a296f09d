#!/bin/sh
# Stands in front of git. The workspace's git config is read-only, and a few everyday commands write
# it, only to record a branch's upstream or a submodule in use. Here they record it under
# ~/.git-upstreams, which git includes for that repository. Every other command, and every other
# repository, is left alone.

real=
blanks=$IFS
IFS=:
for directory in $PATH /usr/bin; do
    if [ -x "$directory/git" ] && [ "$directory" != "${0%/*}" ]; then
        real=$directory/git
        break
    fi
done
IFS=$blanks

# Find the command, past git's own options.
command='' option='' directory=.
for argument; do
    case $option:$argument in
    -C:/*) directory=$argument option='' ;;
    -C:*) directory=$directory/$argument option='' ;;
    -c:*) option='' ;;
    :-C | :-c) option=$argument ;;
    :--git-dir* | :--work-tree* | :--namespace*) break ;;
    :-*) ;;
    *)
        command=$argument
        break
        ;;
    esac
done

query() { "$real" -C "$directory" "$@" 2>/dev/null; }
remember() { mkdir -p "/root/.git-upstreams${config%/*}" && query config --file "/root/.git-upstreams$config" "$@"; }

case $command in
branch | checkout | pull | push | submodule | switch) ;;
*) exec "$real" "$@" ;;
esac
config=$(query rev-parse --path-format=absolute --git-path config) || exec "$real" "$@"
[ -w "$config" ] && exec "$real" "$@"

# `submodule update` rewrites the config of each submodule that is there, even to no effect.
if [ "$command" = submodule ]; then
    words='' init='' recursive=''
    for argument; do
        case $words:$argument in
        *:submodule | submodule:update) words=$words$argument ;;
        :* | *:-q | *:--quiet) ;;
        *:--init) init=$argument ;;
        *:--recursive) recursive=$argument ;;
        *) exec "$real" "$@" ;;
        esac
    done
    [ "$words" = submoduleupdate ] || exec "$real" "$@"
    query config --get-regexp '^submodule\..*\.update$' >/dev/null && exec "$real" "$@"
    export deeper="${recursive:+$0 submodule update $init $recursive}"
    # shellcheck disable=SC2016 # git sets sha1 for each submodule.
    "$real" -C "$directory" submodule --quiet foreach 'if [ "$(git rev-parse HEAD)" != "$sha1" ]; then
        { git cat-file -e "$sha1" || git fetch -q; } && git checkout -q "$sha1" || exit
    fi; $deeper' || exit
    [ -n "$init" ] || exit 0
    query submodule status | sed -n 's/^-[0-9a-f]* //p' | while IFS= read -r path; do
        remember --add submodule.active "$(query rev-parse --show-prefix)$path"
        "$real" -C "$directory" submodule update ${recursive:+--recursive} -- "$path" || exit
    done
    exit
fi

# track BRANCH UPSTREAM, where UPSTREAM is such as origin/main
track() {
    upstream=$(query rev-parse --verify --symbolic-full-name "$2") || return
    query show-ref --verify --quiet "refs/heads/$1" || return
    for remote in $(query remote); do
        case $upstream in
        "refs/remotes/$remote"/*)
            query config --local "branch.$1.merge" >/dev/null && return 1
            remember "branch.$1.remote" "$remote"
            remember "branch.$1.merge" "refs/heads/${upstream#"refs/remotes/$remote/"}"
            return
            ;;
        esac
    done
    return 1
}

current() { query symbolic-ref --quiet --short HEAD; }

# Gives a current branch that has no upstream the first of these that is a remote branch, or else
# its namesake.
adopt() {
    branch=$(current) || return 0
    query config "branch.$branch.merge" >/dev/null && return
    for candidate in "$@" "origin/$branch"; do
        track "$branch" "$candidate" && return
    done
}

# Take out the options that ask for an upstream, and note the command's first and last operands.
stage=before asked='' upstream='' first='' last=''
for argument; do
    shift
    case $stage:$command:$argument in
    before:*) [ "$argument" = "$command" ] && stage=options ;;
    upstream:*)
        upstream=$argument stage=options
        continue
        ;;
    paths:*) ;;
    *:--) stage=paths ;;
    *:push:-u | *:push:--set-upstream)
        asked=yes
        continue
        ;;
    *:push:-u[fqv] | *:push:-[fqv]u) asked=yes argument=-$(echo "$argument" | tr -d u-) ;;
    *:branch:-u | *:branch:--set-upstream-to)
        stage=upstream
        continue
        ;;
    *:branch:--set-upstream-to=*)
        upstream=${argument#*=}
        continue
        ;;
    *:pull:* | *:push:-*) ;;
    *:-t | *:--track | *:--track=direct) asked=yes argument=--no-track ;;
    *:-*) ;;
    *) first=${first:-$argument} last=$argument ;;
    esac
    set -- "$@" "$argument"
done

case $command in
pull)
    adopt
    exec "$real" "$@"
    ;;
push)
    "$real" -c push.autoSetupRemote=false "$@" || exit
    if [ -n "$asked" ]; then
        [ "$last" = "$first" ] && last=HEAD
        branch=${last%%:*} theirs=${last#*:}
        [ "$branch" = HEAD ] && branch=$(current)
        [ "$theirs" = HEAD ] && theirs=$branch
        track "$branch" "${first:-origin}/${theirs#refs/heads/}"
    fi
    adopt
    ;;
branch)
    if [ -n "$upstream" ]; then
        track "${first:-$(current)}" "$upstream" && exit
        exec "$real" -C "$directory" branch --set-upstream-to="$upstream" ${first:+"$first"}
    fi
    # Deleting or renaming a branch succeeds, and then fails to tidy the config.
    { errors=$(LC_ALL=C "$real" "$@" 2>&1 >&3); } 3>&1
    status=$?
    case $errors in
    *"fatal: "?"ranch is "*"config-file failed"*) status=0 ;;
    *"update of config-file failed"* | *"Update of config-file failed"*)
        remember --remove-section "branch.$last"
        ;;
    esac
    [ -z "$errors" ] || printf '%s\n' "$errors" | grep -v -e 'config-file failed' -e 'could not write config file' >&2
    [ "$status" = 0 ] && [ -n "$asked" ] && track "$first" "$last"
    exit "$status"
    ;;
*)
    "$real" "$@" || exit
    [ "$stage" = paths ] || adopt ${asked:+"$last"}
    ;;
esac
exit 0
