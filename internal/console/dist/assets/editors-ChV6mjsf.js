import{At as e,C,Dt as u,Et as r,In as i,L as a,S,Tt as s,U as c,Wt as l,_,_r as d,_t as f,bt as b,ct as m,h,mt as g,n,p,pr as y,v}from"./index-B0IAXUfc.js";import{n as x,t}from"./source-ibX0ai2v.js";import{t as o}from"./Review-Dgg76fFi.js";import{t as w}from"./SaveBar-B4Gz4KUh.js";var T=d(y(),1),E=i(),D={profile:{list:`/profiles`,route:`/v1/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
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
`}};function O(){return E.jsx(A,{kind:`profile`,name:u({from:`/edit/profile`}).name})}function k(){return E.jsx(A,{kind:`policy`,name:u({from:`/edit/policy`}).name})}function A({kind:e,name:C}){let{list:u,title:r,right:i,role:S,blank:l}=D[e],[d,f]=[m(e,C,l),c(i)];return E.jsx(h,{title:C??`New ${e}`,under:E.jsx(s,{to:u,children:r}),children:E.jsx(v,{query:d,children:u=>f?E.jsx(j,{kind:e,name:C,initial:u},C):C?E.jsx(a,{label:C,text:u}):E.jsxs(_,{children:[`Writing a `,e,` takes the role `,S,`.`]})})})}function j({kind:u,name:i,initial:a}){let s=n(`${u} ${i??``}`,e=>u===`profile`?null:e),c=s.value??a,[_,d]=T.useState(),[m,h]=T.useState(),y=r(),v=e({queryKey:[`names`,u],queryFn:async()=>(await f(g.GET(D[u].route))).map(({metadata:e})=>e.name)}),O=new t(c).textAt([`metadata`,`name`]),k=O!==i&&v.data?.includes(O),A=e=>{h(void 0),d(e)};return E.jsxs(E.Fragment,{children:[k&&E.jsxs(C,{tone:`warn`,children:[`There is a `,u,` `,O,` already. Give this one another name.`]}),E.jsxs(p,{children:[E.jsx(x,{text:c,onChange:s.set,problems:m}),!_&&E.jsx(S,{problems:m})]}),E.jsx(w,{draft:s,children:E.jsx(l,{variant:`filled`,disabled:k,onClick:()=>void b(c).then(A),children:`Review the plan`})}),_&&E.jsx(o,{title:`Save the ${u}`,verb:`Save`,change:{files:[_]},onClose:()=>d(void 0),onProblems:h,onStarted:s.discard,onReleased:()=>void y({to:D[u].list})})]})}export{k as PolicyEditor,O as ProfileEditor};