// The parts of berth.v1 that the console reads, in protobuf's JSON form, which leaves out empty values.

type Child = Node | string | number | false | null | undefined | Child[];
type Labels = Record<string, string>;
type TargetKind = "ManagedCluster" | "Node";

/** An open page. It redraws its own element, so a late answer cannot land on the next page. */
interface Page {
  title: string;
  element: HTMLElement;
  refresh(status: Status): Promise<void>;
}
interface Route {
  path: string[];
  query: URLSearchParams;
}

interface ObjectRef {
  kind?: string;
  namespace?: string;
  name?: string;
}
interface Origin {
  source?: string;
  actor?: string;
  reason?: string;
}
interface Taint {
  key: string;
  value?: string;
  effect: string;
  timeAdded?: string;
  until?: string;
  origin?: Origin;
}
interface Cause extends Origin {
  type?: string;
  object?: ObjectRef;
  taint?: string;
  message?: string;
  forced?: boolean;
}

interface DecisionTarget {
  name: string;
  expiresAt?: string;
  held?: string;
  phase?: string;
  replicas?: number;
}
interface Decision {
  kind: string;
  namespace: string;
  name: string;
  state: string;
  version: string;
  satisfied?: boolean;
  reason?: string;
  message?: string;
  labels?: Labels;
  targets?: DecisionTarget[];
  displaced?: { name: string; returnsAt?: string }[];
  proposed?: { added?: string[]; removed?: string[] };
  admission?: { clusterQueue: string };
}
interface Change {
  revision?: string;
  time: string;
  decision: Decision;
  cause?: Cause;
  ended?: boolean;
  added?: string[];
  removed?: { target: string; why?: string }[];
}
interface Forecast {
  timeline?: Change[];
  short?: Decision[];
  truncated?: boolean;
}
interface Preview {
  forecast?: Forecast;
  warnings?: string[];
  time: string;
  revision?: string;
}

interface FieldChange {
  path: string;
  before?: string;
  after?: string;
}
interface Edit {
  object: ObjectRef;
  verb?: string;
  fields?: FieldChange[];
}
interface Write extends Origin {
  revision: string;
  time: string;
  forced?: boolean;
  automatic?: boolean;
  edits?: Edit[];
  omitted?: number;
}

interface Trouble {
  type: string;
  reason?: string;
  count: number;
  workloads?: ObjectRef[];
  message?: string;
  since?: string;
  cause?: Cause;
}
interface Tainted {
  kind: TargetKind;
  taint: Taint;
  count: number;
  targets?: string[];
}
interface Deadline {
  time: string;
  message: string;
  object: ObjectRef;
  workloads?: ObjectRef[];
}
interface Status {
  workloads: Record<"total" | "unsatisfied" | "empty" | "held" | "lost" | "awaitingApproval", number>;
  targets: Record<"total" | "silent" | "tainted" | "clusters" | "nodes", number>;
  troubles?: Trouble[];
  taints?: Tainted[];
  approvals?: Decision[];
  deadlines?: Deadline[];
  writes?: Write[];
  brakes?: { kind: TargetKind; releasesAt?: string }[];
  time: string;
  revision?: string;
  stale?: boolean;
}

interface Resource {
  name: string;
  allocatable: string;
  used?: string;
  usedPercent?: number;
}
/** A TargetStatus, with the kind that it was listed by. */
interface Target {
  kind: TargetKind;
  name: string;
  labels?: Labels;
  taints?: Taint[];
  unschedulable?: boolean;
  workloads?: number;
  resources?: Resource[];
  lastHeartbeat?: string;
}

interface Score {
  scorer: string;
  score?: number;
  weight?: number;
}
interface Verdict {
  target: string;
  outcome: string;
  message?: string;
  rank?: number;
  total?: number;
  scores?: Score[];
  reasons?: { message: string }[];
  remedies?: string[];
}
interface Explanation {
  decision: Decision;
  targets?: number;
  verdicts?: Verdict[];
  omitted?: number;
  time: string;
  revision?: string;
  funnel?: { rule: string; removed?: number; remaining?: number; example?: string }[];
  runnerUp?: { target: string; rival: string; behindBy?: number };
  upcoming?: { time?: string; message: string }[];
  fresh?: { added?: string[]; removed?: string[] };
  queue?: { clusterQueue?: string; position: number; waiting: number; message?: string };
}

/** A ClusterQueue or a Cohort. */
interface Queue {
  metadata: { name: string };
  spec?: {
    cohortName?: string;
    parentName?: string;
    stopPolicy?: string;
    resourceGroups?: { flavors?: { name: string; resources?: { name: string; nominalQuota?: string }[] }[] }[];
  };
  status?: {
    pendingWorkloads?: number;
    admittedWorkloads?: number;
    flavorsUsage?: {
      name: string;
      resources?: { name: string; total?: string; borrowed?: string; quota?: string }[];
    }[];
  };
}
interface LocalQueue {
  metadata: { namespace?: string; name: string };
  spec?: { clusterQueue?: string };
}

interface WatchEvent {
  type: string;
  cursor?: string;
  revision?: string;
  stale?: boolean;
}
interface Paged {
  nextPageToken?: string;
  revision?: string;
}
interface Answers {
  GetStatus: Status;
  Explain: Explanation;
  Preview: Preview;
  ListDecisions: Paged & { decisions?: Decision[] };
  ListHistory: Paged & { changes?: Change[] };
  Approve: { revision: string };
  List: Paged & { objects?: { clusterQueue?: Queue; cohort?: Queue; localQueue?: LocalQueue }[] };
  ListTargets: Paged & { targets?: Target[] };
  ListWrites: Paged & { writes?: Write[] };
  RemoveTaint: { changed?: string[]; revision: string };
}
