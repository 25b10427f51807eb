import{Et as e,H as x,Pn as h,S,Tt as i,Ut as a,Zt as o,_,bt as c,dr as l,f,g,hr as u,it as p,m,n,pt as d,st as s,wt as v,yt as y}from"./index-CGd-nyPS.js";import{n as b,t}from"./Bench-RJAks83V.js";import{n as C,r,t as w}from"./usePreview-CFDnOqF3.js";import{t as T}from"./values-Dzfy-_jD.js";import{t as E}from"./Review-Z8CWIg0G.js";import{t as D}from"./SaveBar-B4JVMVeI.js";var O=u(l(),1),k=h(),A=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function j(){let{name:h}=e({from:`/edit/catalog`}),[S,i]=[s(`catalog`,h,A),x(`publish`)];return k.jsx(m,{title:h?`Fields of ${h}`:`New catalog`,under:h?k.jsx(v,{to:`/catalogs/$name`,params:{name:h},children:h}):k.jsx(v,{to:`/catalogs`,children:`Catalogs`}),children:i?k.jsx(_,{query:S,children:e=>k.jsx(M,{stored:h,initial:e},h)}):k.jsx(g,{children:`Writing a catalog takes the role author.`})})}function M({stored:e,initial:x}){let h=n(`catalog ${e??``}`),l=h.value??x,[g,u]=O.useState({}),[m,s]=O.useState(),[v,A]=[p().data,i()],j=C({text:l,values:T(g)},async({text:e,values:x})=>c(d.POST(`/v1/previews/record`,{body:{draft:await y(e),record:{name:``,values:x}}}))),M=new b(l).textAt([`metadata`,`name`]),N=M!==e&&v?.some(({metadata:e})=>e.name===M);return k.jsxs(k.Fragment,{children:[N&&k.jsxs(S,{tone:`warn`,children:[`There is a catalog `,M,` already. Give this one another name.`]}),k.jsxs(`div`,{className:`split`,children:[k.jsx(t,{text:l,onChange:h.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!e},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!e}],preview:j.data}),k.jsx(f,{title:`Preview of the record form`,children:k.jsx(_,{query:j,children:e=>e.entries?.length?k.jsx(r,{entries:e.entries,values:g,errors:w(e),onChange:(e,x)=>u({...g,[e]:x})}):k.jsx(o,{c:`dimmed`,children:`There are no fields to show.`})})})]}),k.jsx(D,{draft:h,children:k.jsx(a,{variant:`filled`,disabled:N,onClick:()=>void y(l).then(s),children:`Review the plan`})}),m&&k.jsx(E,{title:`Save ${M}`,verb:`Save`,change:{files:[m]},onClose:()=>s(void 0),onStarted:h.discard,onReleased:()=>void A({to:`/catalogs/$name`,params:{name:M}})})]})}export{j as CatalogEditor};