import{A as e,An as S,Bt as b,D,Et as w,F,G as o,I,It as c,Qt as l,T,Ut as d,Wn as f,Yt as p,Zt as m,ai as h,j,ti as _,tn as v,wr as y}from"./index-CGNZb6fV.js";import{n,r,t}from"./useDocumentDraft-D_tESG9H.js";import{t as C}from"./Review-mAHjtlHT.js";import{i,r as u}from"./ManagedBy-BO7H3ch-.js";import{n as E,t as x}from"./ReadOnly-C7lvQwcg.js";import{t as O}from"./SaveBar-Dz9DuHIR.js";import{t as k}from"./Snippet-C1lGT9J6.js";import{t as A}from"./YamlEditor-DGJwrISZ.js";var g=h(_(),1),M=y(),N=[`spec`,`values`],P=e=>Array.isArray(e)?e.some(P):typeof e==`string`&&e!==``;function a(e){return Array.isArray(e)?e.map(a):typeof e==`string`?{secret:`true`,value:e}:e}function s({text:e,onChange:b}){let D=e.split(/^(?=---)/m).map(e=>new r(e)),w=D.find(e=>e.readable&&e.textAt([`kind`])===`ClusterProfile`),F=w?.at(N);return!w||typeof F!=`object`||Array.isArray(F)?null:M.jsx(f,{gap:`xs`,mt:`sm`,children:Object.entries(F).filter(([,e])=>P(e)).map(([e,F])=>M.jsxs(S,{size:`xs`,onClick:()=>((e,S)=>b(D.map(b=>(b===w?b.with([...N,e],a(S)):b).text).join(``)))(e,F),children:[`Mark `,e,` as secret`]},e))})}var L={profile:{list:`/profiles`,route:`/v1/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata:
  name: prod
spec:
  time_zone: Europe/Oslo
# Its Secrets may follow, each after a line of ---.
`},policy:{list:`/policies`,route:`/v1/policies`,title:`Rollout policies`,right:`policy`,role:`policy`,blank:`apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata:
  name: default
spec:
  waves:
    - {name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}
    - {name: rest, batch: 25%, approval: manual}
`},source:{list:`/sources`,route:`/v1/sources`,title:`Sources`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
kind: GitSource
metadata:
  name: fleet
spec:
  url: https://git.example.org/platform/fleet.git
  ref: main
  roles: [author] # All that a commit may do.
  # path: fleet # The folder that holds the documents.
  # password: TOKEN # For a private repository.
  # forge: {type: github} # Or gitlab or gitea. It plans pull requests.
  # webhookSecret: SECRET # It lets the forge start a sync at each push.
`}};function R(){return M.jsx(V,{kind:`profile`,name:l({from:`/edit/profile`}).name})}function z(){return M.jsx(V,{kind:`policy`,name:l({from:`/edit/policy`}).name})}function B(){return M.jsx(V,{kind:`source`,name:l({from:`/edit/source`}).name})}function V({kind:S,name:b}){let{list:F,title:I,right:c,role:l,blank:T}=L[S],[d,f,m]=[w(S,b,T),o(c),E(S,b)];return M.jsxs(D,{title:b??`New ${S}`,under:M.jsx(p,{to:F,children:I}),children:[M.jsx(x,{lock:m}),f?M.jsx(i,{kind:S,name:b}):M.jsx(u,{kind:S,name:b}),M.jsx(j,{query:d,children:D=>f&&!m?M.jsx(H,{kind:S,name:b,initial:D},b):b?M.jsx(k,{label:b,text:D}):M.jsxs(e,{children:[`Writing a `,S,` takes the role `,l,`.`]})})]})}function H({kind:e,name:D,initial:w}){let o=e!==`policy`,{draft:l,text:f,base:p,set:h,setText:j}=t(`${e} ${D??``}`,w,{memoryOnly:o}),[_,y]=g.useState(),[i,u]=g.useState(),E=m(),x=v({queryKey:[`names`,e],queryFn:async()=>(await b(c.GET(L[e].route))).map(({metadata:e})=>e.name)}),k=new r(f).textAt([`metadata`,`name`]),N=k!==D&&x.data?.includes(k),P=e=>{u(void 0),y(e)},a={what:`the ${e}`,base:p,mine:f,theirs:w};return M.jsxs(M.Fragment,{children:[M.jsx(n,{...a,onMerge:h}),N&&M.jsxs(I,{tone:`warn`,children:[`There is a `,e,` `,k,` already. Give this one another name.`]}),M.jsxs(T,{children:[M.jsx(A,{text:f,onChange:j,problems:i}),e===`profile`&&M.jsx(s,{text:f,onChange:j}),!_&&M.jsx(F,{problems:i})]}),M.jsx(O,{draft:l,children:M.jsx(S,{variant:`filled`,disabled:N,onClick:()=>void d(f).then(P),children:`Review the plan`})}),_&&M.jsx(C,{title:`Save the ${e}`,verb:`Save`,change:{files:[_]},onClose:()=>y(void 0),onProblems:u,onStarted:l.discard,onReleased:()=>void E(e===`source`&&k?{to:`/sources/$name`,params:{name:k}}:{to:L[e].list}),children:M.jsx(n,{...a})})]})}export{z as PolicyEditor,R as ProfileEditor,B as SourceEditor};