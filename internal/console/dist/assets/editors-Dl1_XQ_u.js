import{At as e,Dt as S,Et as _,F as r,In as i,Tt as a,Wt as o,_r as s,_t as c,b,bt as u,ct as f,d,g,h,k,mt as v,n,p,pr as y,x}from"./index-CNoQWfES.js";import{n as l,t}from"./source-IA04UWpR.js";import{t as C}from"./Review-Bu8FxYHM.js";import{t as w}from"./SaveBar-DBpaGiPH.js";var T=s(y(),1),E=i(),D={profile:{list:`/profiles`,route:`/v1/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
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
`}};function O(){return E.jsx(A,{kind:`profile`,name:S({from:`/edit/profile`}).name})}function m(){return E.jsx(A,{kind:`policy`,name:S({from:`/edit/policy`}).name})}function A({kind:e,name:S}){let{list:_,title:i,right:o,role:s,blank:c}=D[e],[b,u]=[f(e,S,c),r(o)];return E.jsx(p,{title:S??`New ${e}`,under:E.jsx(a,{to:_,children:i}),children:E.jsx(g,{query:b,children:_=>u?E.jsx(j,{kind:e,name:S,initial:_},S):S?E.jsx(k,{label:S,text:_}):E.jsxs(h,{children:[`Writing a `,e,` takes the role `,s,`.`]})})})}function j({kind:S,name:r,initial:i}){let a=n(`${S} ${r??``}`,e=>S===`profile`?null:e),s=a.value??i,[f,g]=T.useState(),[h,k]=T.useState(),p=_(),y=e({queryKey:[`names`,S],queryFn:async()=>(await c(v.GET(D[S].route))).map(({metadata:e})=>e.name)}),O=new t(s).textAt([`metadata`,`name`]),m=O!==r&&y.data?.includes(O),A=e=>{k(void 0),g(e)};return E.jsxs(E.Fragment,{children:[m&&E.jsxs(x,{tone:`warn`,children:[`There is a `,S,` `,O,` already. Give this one another name.`]}),E.jsxs(d,{children:[E.jsx(l,{text:s,onChange:a.set,problems:h}),!f&&E.jsx(b,{problems:h})]}),E.jsx(w,{draft:a,children:E.jsx(o,{variant:`filled`,disabled:m,onClick:()=>void u(s).then(A),children:`Review the plan`})}),f&&E.jsx(C,{title:`Save the ${S}`,verb:`Save`,change:{files:[f]},onClose:()=>g(void 0),onProblems:k,onStarted:a.discard,onReleased:()=>void p({to:D[S].list})})]})}export{m as PolicyEditor,O as ProfileEditor};