# The rules of `forgeplan route`. The deepest level with a match wins.
#
# A phrase matches whole words, in order. A word that ends in * matches any ending, which is how
# Russian inflections are covered. `cosmetic` and `urgent` outrank the others unless the text also has one of
# the `joiners`: a typo in the migration guide is no migration.
joiners: [and, also, plus, then, и, также, затем]
rules:
- id: cosmetic
  level: Tactical
  weight: 0.9
  reason: it is cosmetic and easy to undo
  phrases: [typo, typos, spelling, misspelled, whitespace, indentation, wording, broken link,
    опечат*, орфограф*, отступ*, формулировк*]

- id: new_subsystem
  level: Standard
  weight: 0.6
  reason: it adds behaviour that someone will depend on
  phrases: [new module, new feature, new service, new endpoint, add feature, add a feature,
    add support, implement, introduce, integrate, integration, rate limit*, caching, pagination,
    notifications, webhook*, dashboard, нов* модул*, нов* функци*, нов* сервис*, реализова*,
    реализуй*, внедр*, интеграци*, интегрир*, ограничени* частоты, ограничени* запросов,
    кеширован*, кэширован*, пагинаци*, уведомлени*]
- id: interface
  level: Standard
  weight: 0.5
  reason: it touches an interface that other code calls
  phrases: [api, apis, endpoint, endpoints, protocol, апи, эндпоинт*, протокол*]
- id: data_model
  level: Standard
  weight: 0.6
  reason: it changes stored data
  phrases: [schema, data model, new table, new column, database, схем* данных, схем* базы,
    модел* данных, баз* данных]
- id: redesign
  level: Standard
  weight: 0.6
  reason: it reshapes code that works today
  phrases: [rewrite, redesign, refactor, refactoring, rework, перепис*, редизайн*, рефактор*, переработ*]
- id: bug_fix
  level: Standard
  weight: 0.6
  reason: a fault needs its cause found before it is fixed
  phrases: [bug, bugs, regression, race condition, deadlock, memory leak, баг, бага, баги, багов,
    регресси*, гонк*, утечк* памяти]
- id: integrity
  level: Standard
  weight: 0.7
  reason: data may be wrong or lost
  phrases: [data loss, mismatch, corruption, inconsisten*, потер* данных, несоответстви*, поврежден*]
- id: cross_team
  level: Standard
  weight: 0.7
  reason: another team is involved
  phrases: [multi team, cross team, other teams, межкоманд*, нескольк* команд*]
- id: multi_issue
  level: Standard
  weight: 0.7
  reason: it bundles several problems
  phrases: [remediation, several issues, multiple issues, tech debt, technical debt,
    нескольк* проблем*, техдолг*, техническ* долг*]
- id: infra
  level: Standard
  weight: 0.5
  reason: it changes how the system is built or run
  phrases: [docker, kubernetes, deployment, terraform, ci pipeline, деплой*, развертыван*,
    развёртыван*, инфраструктур*]

- id: security
  level: Deep
  weight: 0.9
  reason: a mistake would be a security or privacy fault
  phrases: [auth, authentication, authorization, authorisation, oauth, oauth2, sso, encryption,
    encrypt, security, vulnerability, gdpr, pii, credentials, аутентификаци*, авторизаци*,
    шифрован*, безопасност*, уязвимост*, персональн* данн*]
- id: money
  level: Deep
  weight: 0.8
  reason: it moves money
  phrases: [payment, payments, billing, invoicing, платеж*, платёж*, оплат*, биллинг*]
- id: breaking
  level: Deep
  weight: 0.8
  reason: existing users or data have to move
  phrases: [breaking, migration, migrations, migrate, deprecat*, incompatible, миграци*, мигрир*,
    несовместим*, ломающ*]
- id: public_api
  level: Deep
  weight: 0.8
  reason: it changes a contract that outsiders rely on
  phrases: [public api, api contract, openapi, публичн* api, контракт* api]
- id: severity
  level: Deep
  weight: 0.8
  reason: the stakes are high, and haste makes mistakes
  phrases: [outage, авари*]
- id: urgent
  level: Tactical
  weight: 0.9
  reason: it cannot wait for a document; write one afterwards if it needs it
  phrases: [p0, urgent, hotfix, срочн*, хотфикс*]
- id: irreversible
  level: Deep
  weight: 0.9
  reason: it cannot be undone
  phrases: [irreversible, one way, cannot be undone, необратим*]

- id: strategy
  level: Critical
  weight: 0.7
  reason: it sets direction for many pieces of work
  phrases: [roadmap, okr, okrs, product strategy, company strategy, multi quarter, дорожн* карт*,
    стратеги* продукта, стратеги* компании]
- id: whole_system
  level: Critical
  weight: 0.9
  reason: it spans the whole system or organisation
  phrases: [company wide, organization wide, organisation wide, all teams, all services,
    entire platform, whole platform, entire system, whole system, new platform, new product,
    replatform*, monolith, всей компании, всех команд, всех сервисов, все сервисы, всей платформы,
    всю платформу, всей системы, всю систему, нов* платформ*, монолит*]
