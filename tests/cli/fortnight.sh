#!/bin/sh
# Fills the ledger of the current repository with two made-up weeks of a web shop's team:
# 331 artifacts, 6 agents and 287 claims. It moves the clock in $FORGEPLAN_CLOCK_FILE.
set -eu
minute=0
pass() {
    minute=$((minute + $1))
    printf '2026-04-%02dT%02d:%02d:00Z' $((12 + minute / 1440)) $((minute / 60 % 24)) $((minute % 60)) >"$FORGEPLAN_CLOCK_FILE"
}
plan() { forgeplan "$@" --json >"$FORGEPLAN_CLOCK_FILE.said" || { cat "$FORGEPLAN_CLOCK_FILE.said" >&2; exit 1; }; }
pick() { shift $(($1 % ($# - 1) + 1)); echo "$1"; }

pass 480
plan config gate.evidence false
for epic in Checkout Search Accounts; do plan new epic "$epic" --body "All the work on $epic."; done

decide() {
    plan new adr "$2" --tag "$1" --files "src/$1/**" --allow-duplicate --body "## Context

$3

## Decision

$4

## Consequences

- $5
- Whoever changes \`src/$1\` reads this first."
    pass 20
}
decide sessions 'Keep sessions in memory' 'The shop runs on one server, and a session is read on every request.' 'Each session is an entry in a map in the **server process**.' 'A restart logs everyone out.'
decide payments 'Take cards through a hosted form' 'Card numbers that touch our servers would put all of them under audit.' "The bank's form takes the card, and we keep only its token." 'We cannot style the form freely.'
decide search 'Search with PostgreSQL' 'The catalogue has 40,000 products, and we run one database already.' 'Use its full-text index, and no separate search server.' 'Misspelt words find nothing.'
decide mail 'Send mail from a queue' 'A slow mail server made checkout time out twice in March.' 'Checkout adds a row, and a worker sends it.' 'A receipt may come a minute late.'
decide prices 'Store prices in cents' 'Sums of floating-point prices were a cent off on some invoices.' 'Every amount is an integer, with its currency beside it.' 'Old rows need a migration.'
decide api 'Offer a GraphQL API' 'The mobile app asks for five resources to draw one screen.' 'Serve one graph beside the present endpoints.' 'We would keep two APIs alive.'
for number in 1 2 3 4 5; do plan accept "adr-$number"; done
plan reject adr-6 --reason 'One more endpoint is enough'

for number in $(seq 1 320); do
    verb=$(pick "$number" Add Test Cache Translate Log Validate Document Simplify)
    thing=$(pick $((number / 8)) 'the basket total' 'coupon codes' 'the address form' 'refund mails' 'search filters' 'password resets' 'stock counts' 'the order history')
    place=$(pick $((number / 64)) 'on the web' 'in the app' 'for guests' 'for staff' 'in the API' 'for partners')
    plan new task "$verb $thing $place" --in "epic-$((number % 3 + 1))" --priority $((number % 4)) --allow-duplicate
    [ "$number" -le 276 ] || continue

    agent=$(pick $((number * 7 / 5)) worker-1 worker-2 worker-3 worker-10 Ben Chloe)
    plan claim "task-$number" --agent "$agent" --ttl 600 --note "starting on $thing"
    pass $((20 + number * 37 % 100))
    case $((number % 40)) in
    7)
        plan claim "task-$number" --agent "$agent" --ttl 1
        pass 3
        plan claim "task-$number" --agent "$(pick $((number * 7 / 5 + 1)) worker-1 worker-2 worker-3 worker-10 Ben Chloe)"
        pass 15
        plan release "task-$number" --agent "$(pick $((number * 7 / 5 + 1)) worker-1 worker-2 worker-3 worker-10 Ben Chloe)" --done
        ;;
    21) plan release "task-$number" --force --note 'its machine is down' ;;
    30) plan release "task-$number" --agent "$agent" --review ;;
    39) plan release "task-$number" --agent "$agent" --hold 'Which countries do we serve?' ;;
    *) plan release "task-$number" --agent "$agent" --done ;;
    esac

    if [ "$number" = 150 ]; then
        decide sessions 'Keep sessions in the database' 'We now run three servers, so ADR-001 logs people out whenever a request lands on another.' 'Each session is a row in PostgreSQL, and the cookie holds only its key.

| Option | Survives a restart | New servers to run |
|---|---|---|
| Sticky routing | no | 0 |
| Redis | yes | 1 |
| **PostgreSQL** | yes | 0 |' 'Each request makes one more query.'
        plan comment adr-7 'Who clears out the expired rows?' --agent Ben
        pass 10
        plan comment adr-7 'A nightly janitor job, beside the mail worker of ADR-004.'
        (export GIT_AUTHOR_NAME=Ben GIT_AUTHOR_EMAIL=ben@example.invalid; plan comment adr-7 --approve)
        plan accept adr-7
        plan supersede adr-1 --by adr-7
    fi
done

decide images 'Resize images on upload' 'Product pages load 4 MB of pictures on a phone.' 'Keep three sizes of each picture.' 'Storage grows by half.'
plan link task-300 task-277 --relation based_on
plan claim task-277 task-278 task-279 --agent worker-1 --ttl 240 --note 'one change covers all three'
plan claim task-280 --agent worker-10 --ttl 120
pass 25
