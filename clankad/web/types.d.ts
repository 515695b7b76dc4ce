// For `make lint-web`, which derives the shapes from openapi/openapi.json.
type Shapes = import("../../.cache/web/api").components["schemas"];
type Memory = Shapes["Memory"];
type Page<T> = { items: T[]; next: string | null };
type Child = import("preact").ComponentChildren;
/** The companion on show. `path` is that of its routes. */
type Who = Shapes["CompanionState"] & { path: string };
